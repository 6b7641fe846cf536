import AtRest
import Foundation

/// A stand-in for a system's secret store, with injected faults.
final class MemoryStore: SecretStore {
    let kind = "memory"
    let items = Locked<[String: SecretBytes]>([:])
    let readFailure = Locked<(any Error)?>(nil)
    let writes = Locked(0)

    func secret(named name: String) throws -> SecretBytes? {
        if let error = readFailure.withValue({ $0 }) { throw error }
        return items.withValue { $0[name] }
    }

    func addSecret(_ secret: SecretBytes, named name: String) throws {
        writes.withValue { $0 += 1 }
        try items.withValue {
            guard $0[name] == nil else { throw AtRestError(.alreadyExists, "it is there") }
            $0[name] = secret
        }
    }

    func setSecret(_ secret: SecretBytes, named name: String) {
        writes.withValue { $0 += 1 }
        items.withValue { $0[name] = secret }
    }

    func names(withPrefix prefix: String) throws -> [String] {
        if let error = readFailure.withValue({ $0 }) { throw error }
        return items.withValue { $0.keys.filter { $0.hasPrefix(prefix) } }
    }

    func deleteSecret(named name: String) { items.withValue { $0[name] = nil } }
}

/// A vault's place and its key file.
struct VaultFixture {
    let scratch: Scratch
    let identity: AgeIdentity

    init() throws {
        scratch = try Scratch()
        identity = try AgeIdentity.generate()
    }

    var url: URL { scratch["vault"] }
    var key: [Protector] { [.identity(identity)] }

    func create(_ more: Protector...) throws -> Vault { try Vault.create(at: url, using: key + more) }
    func open(_ name: String = "vault") throws -> Vault { try Vault.open(at: scratch[name], using: key) }

    func storedFiles() throws -> [String] {
        try Folders.names(in: scratch["vault/files"].path).sorted().map { "vault/files/" + $0 }
    }

    func copy(_ name: String, to copy: String) throws {
        try? FileManager.default.removeItem(at: scratch[copy])
        try FileManager.default.copyItem(at: scratch[name], to: scratch[copy])
    }

    /// The names on which a second process finds a lock of either kind.
    func lockedNames() throws -> [String] {
        let script = """
            import fcntl, os, pathlib, struct, sys
            root = pathlib.Path(sys.stdin.read())
            for path in [root, *root.rglob("*")]:
                try:
                    file = os.open(path, os.O_RDONLY)
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    layout, place = ("qqihh", 3) if sys.platform == "darwin" else ("hhqqi", 0)
                    asked = struct.pack(layout, *(fcntl.F_WRLCK * (index == place) for index in range(5)))
                    if struct.unpack(layout, fcntl.fcntl(file, fcntl.F_GETLK, asked))[place] != fcntl.F_UNLCK:
                        print(path.name)
                except BlockingIOError:
                    print(path.name)
                except FileNotFoundError:
                    pass
            """
        return String(decoding: try python(script, input: url.path.data), as: UTF8.self).split(separator: "\n").map(
            String.init
        ).sorted()
    }

    /// Every file below the scratch folder.
    func tree() throws -> [String: Data] {
        try FileManager.default.subpathsOfDirectory(atPath: scratch.url.path).reduce(into: [:]) {
            $0[$1] = (try? scratch.read($1)) ?? Data()
        }
    }
}

func quickPassphrase(_ text: String) throws -> Protector { .passphrase(try Passphrase(text), workFactor: 2) }

let token = VaultPreferenceKey<String>("session.token")

/// Keeps the tests out of the user's own defaults.
final class MemoryDefaults: UserDefaults {
    var values: [String: Any] = [:]

    var registered: [String: Any] = [:]

    override func object(forKey key: String) -> Any? { values[key] ?? registered[key] }
    override func volatileDomain(forName name: String) -> [String: Any] { registered }
    override func set(_ value: Any?, forKey key: String) { values[key] = value }
    override func removeObject(forKey key: String) { values[key] = nil }
    override func synchronize() -> Bool { true }
}

extension Scratch {
    /// Flips one bit in place. Doing it again mends the file.
    func flip(_ name: String, at offset: UInt64) throws {
        let handle = try FileHandle(forUpdating: self[name])
        defer { try? handle.close() }
        try handle.seek(toOffset: offset)
        let byte = try handle.read(upToCount: 1) ?? Data([0])
        try handle.seek(toOffset: offset)
        try handle.write(contentsOf: byte.flipping(bit: 0))
    }

    /// The key versions that the pages of a native database are under.
    func keyVersions(of name: String) throws -> Set<UInt8> {
        let file = try read(name)
        return Set(stride(from: 4096, through: file.count, by: 4096).map { file[$0 - 21] })
    }
}
