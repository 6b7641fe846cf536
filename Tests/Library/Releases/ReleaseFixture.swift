import AtRest
import Foundation

/// One of everything that AtRest stores, as in each folder of `Tests/Fixtures`. Its keys protect nothing else.
///
/// A released folder is never written again. So whatever is added here must be optional in `ReleaseTests`.
struct ReleaseFixture {
    struct Address: Codable, Equatable, Sendable {
        var city = "Umeå"
        var floors = [1, 2]
    }

    /// Software keys that claim to be hardware, for a protector that opens on any machine.
    struct PretendHardware: KeyDevice {
        let kind = "pretend"
        let isHardware = true

        func generate(for usage: KeyUsage) throws -> (handle: SecretBytes, publicKey: P256PublicKey) {
            try SoftwareKeys().generate(for: usage)
        }
        func sharedSecret(of handle: SecretBytes, with peer: P256PublicKey) throws -> SecretBytes {
            try SoftwareKeys().sharedSecret(of: handle, with: peer)
        }
        func signature(by handle: SecretBytes, digest: Data) throws -> Data {
            try SoftwareKeys().signature(by: handle, digest: digest)
        }
    }

    static let short = Data.ramp(300)
    static let long = Data.ramp(66_000)
    static let names = ["Zoë", "ann", "Ångström", "太郎", "Annika"]
    static let date = Date(timeIntervalSince1970: 1e9)
    static let uuid = UUID(
        uuid: (0x00, 0x11, 0x22, 0x33, 0x44, 0x55, 0x66, 0x77, 0x88, 0x99, 0xAA, 0xBB, 0xCC, 0xDD, 0xEE, 0xFF))

    let root: URL
    let store = MemoryStore()

    subscript(name: String) -> URL { root.appendingPathComponent(name) }
    var passphrase: Passphrase { get throws { try Passphrase("caf\u{E9} au lait") } }
    var identity: AgeIdentity { get throws { try AgeIdentity.load(from: .file(self["identity.txt"]))[0] } }
    var keyset: TinkKeyset { get throws { try .load(from: .file(self["keyset.json"])) } }
    var deviceKeys: DeviceKeys { DeviceKeys(on: SoftwareKeys(), in: store, namespace: "fixture") }
    var secrets: Secrets { Secrets(in: store, sealedBy: PretendHardware(), namespace: "fixture") }

    func protectors() throws -> [Protector] {
        let pin = Protector.device(
            PretendHardware(), pin: try Passphrase("1234"), attempts: PINPolicy(countingIn: store, limit: 5),
            workFactor: 2)
        let others = [
            Protector.passphrase(try passphrase, workFactor: 2), .secretStore(store), .device(PretendHardware()),
        ]
        return [.recoveryKey(try identity), pin] + others.map(\.bypassingPIN)
    }

    /// By name: each format, and each journal mode in which a crash leaves a side file.
    func databases() throws -> [String: DatabaseFile] {
        let raw = DatabaseKey.raw(try .loadHex(from: .file(self["database.key"])))
        var native = DatabaseOptions()
        native.scryptWorkFactor = 2
        let sqlCipher = DatabaseOptions(format: .sqlCipher())
        let all: [(String, DatabaseKey, DatabaseOptions)] = [
            ("native-DELETE", raw, native), ("native-WAL", .passphrase(try passphrase), native),
            ("sqlcipher-DELETE", raw, sqlCipher), ("sqlcipher-WAL", raw, sqlCipher),
        ]
        return Dictionary(
            uniqueKeysWithValues: try all.map { ($0, try DatabaseFile(at: self[$0], key: $1, options: $2)) })
    }

    func nameField(in vault: Vault) throws -> Field<String> {
        try vault.field(
            String.self, "User.name", search: [.exact, .prefix], order: .standard,
            options: FieldOptions(
                folding: .ignoring(accents: true, kana: true), isUnique: true, padding: 8, stretching: 3))
    }

    func steps(in vault: Vault) throws -> [FieldMigrationStep] {
        [
            .encrypt(table: "user", column: "name", as: try nameField(in: vault)),
            .encrypt(table: "user", column: "age", as: try vault.field(Int?.self, "User.age", order: .standard)),
        ]
    }

    /// Hands `body` a field of each type, with the value and the row that it holds.
    func forEachValue(in vault: Vault, _ body: some ValueVisitor) throws {
        func visit<Value: Codable & Equatable>(_ name: String, _ value: Value, row: any RowIdentifier) throws {
            try body.visit(vault.field(Value.self, name, search: .exact), value, row: row)
        }
        try visit("text", "Straße", row: 1)
        try visit("integer", -7, row: "one")
        try visit("real", 1.5, row: Self.uuid)
        try visit("flag", true, row: Self.short)
        try visit("date", Self.date, row: RowID([1, "one"]))
        try visit("uuid", Self.uuid, row: 1)
        try visit("data", Self.short, row: 1)
        try visit("address", Address(), row: 1)
    }
}

protocol ValueVisitor {
    func visit<Value: Codable & Equatable>(_ field: Field<Value>, _ value: Value, row: any RowIdentifier) throws
}

struct StoredValue: Codable {
    let ciphertext: Data?
    let token: Int32?
}
