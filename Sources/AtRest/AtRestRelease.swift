/// Which AtRest this is, for bug reports.
public enum AtRestRelease {
    /// The version of the package.
    public static let version: String = "0.2.0"

    /// The name and version of each system library in use.
    public static var systemLibraries: [String] { [Crypto.version, Connection.libraryVersion] }
}
