import AtRestCore
import Foundation

/// What the VFS needs to open a file. A URI names it by a random token, so that no key is ever part of a file name.
final class KeyContext: Sendable {
    private struct Weak: Sendable {
        weak var context: KeyContext?
    }

    static let uriParameter: String = "atrest_key"
    static let lockFreeParameter: String = "atrest_lock_free"
    private static let registry = Locked<[String: Weak]>([:])

    /// Set while one of our connections runs `ATTACH` or `VACUUM INTO`, so that a bare path gets its key.
    @TaskLocal static var inherited: KeyContext?

    let chooser: CodecChooser
    let supervisor: (any Supervisor)?
    let owner: (any DatabaseOwner)?
    /// Whether they are the keys of a registered folder, whose files others create, empty and replace as they like.
    let isRouted: Bool
    let lastError = Locked<AtRestError?>(nil)
    private let token: String
    /// Of a database that is known to have pages. The same keys also open drafts and copies, which start empty.
    private let existingPath: String?

    init(key: DatabaseKey, options: DatabaseOptions, path: String, isRouted: Bool = false) throws {
        self.isRouted = isRouted
        existingPath = options.isKnownToExist ? path : nil
        chooser = try CodecChooser(key: key, options: options)
        supervisor = options.supervisor
        owner = options.owner
        token = try Crypto.randomData(count: 16).hexDigits
        Self.registry.withValue { $0[token] = Weak(context: self) }
    }

    deinit { Self.registry.withValue { $0[token] = nil } }

    /// False for a database that its owner can afford to lose to a power cut.
    var flushes: Bool { owner?.isDisposable != true }

    static func named(_ token: String) -> KeyContext? { registry.withValue { $0[token] }?.context }

    /// SQLite takes an empty file for a new database, and would write one in place of what was lost.
    func refuseIfEmptied(_ file: FileStatus) throws {
        guard file.size == 0, let existingPath, try Files.status(of: existingPath)?.isSameFile(as: file) == true else {
            return
        }
        throw AtRestError.damage(.truncated, "\(quoted(existingPath)) is empty: it was cut to nothing")
    }

    func uri(for path: String) -> String { "\(Self.uri(for: path))?vfs=\(VFS.name)&\(Self.uriParameter)=\(token)" }

    static func plainURI(for path: String) -> String {
        "\(uri(for: path))?vfs=\(UnixVFS.name)&\(UnixVFS.onPurposeParameter)=1"
    }

    /// With no parameters.
    static func uri(for path: String) -> String {
        // The prefixes keep `//x` from being read as a host, and `:memory:` from being anything but a file.
        let prefix = path.utf8.first == UInt8(ascii: "/") ? "//" : "./"
        let safe = Set("/-._abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789".utf8)
        let bytes = path.asSystemPath.dropLast().map(UInt8.init(truncatingIfNeeded:))
        let escaped = bytes.map { safe.contains($0) ? String(Unicode.Scalar($0)) : "%" + Data([$0]).hexDigits }
        return "file:\(prefix)\(escaped.joined())"
    }
}
