import AtRestCore

/// Whoever has a database in its keeping. It knows that the file exists and that the key is right, so any other finding
/// is damage, and the file is never replaced.
package protocol DatabaseOwner: Sendable {
    /// Whether the database has been created. A missing or empty file is then a loss, and is never made anew.
    var hasCreatedDatabase: Bool { get }

    func error(forMissingFile name: String) -> AtRestError
    func error(forReplacing name: String) -> AtRestError
    /// Throws when a plain copy of the database must not be written there.
    func checkPlainCopy(at path: String) throws
}
