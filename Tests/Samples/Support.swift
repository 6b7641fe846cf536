// The samples of the manual, word for word, with what they assume and what they should give. They see only the public
// API. `Tests/Command/test_samples.py` fails when a page has a sample that is not here.
import AtRest
import Foundation
import Testing

/// A folder for one test, with a vault in it.
final class Sandbox: Sendable {
    let url = FileManager.default.temporaryDirectory.appendingPathComponent("atrest-sample-\(UUID())")
    let vault: Vault

    init() throws {
        try FileManager.default.createDirectory(at: url, withIntermediateDirectories: false)
        vault = try Vault.create(at: url.appendingPathComponent("vault"), using: [.identity(.generate())])
    }

    deinit { try? FileManager.default.removeItem(at: url) }

    subscript(name: String) -> URL { url.appendingPathComponent(name) }

    func file(_ name: String, _ content: Data = movie) throws -> URL {
        try content.write(to: self[name])
        return self[name]
    }
}

nonisolated let movie = Data([0, 0, 0, 16]) + "ftypmp42".utf8 + Data(repeating: 7, count: 1_100_000)
nonisolated let small = Data("%PDF-1.7 a few bytes".utf8)

extension Trait where Self == ConditionTrait {
    /// Those samples use the system's store and folders, which must not be the user's own.
    static var needsServices: ConditionTrait {
        .enabled(
            if: ProcessInfo.processInfo.environment["ATREST_SERVICES"] != nil,
            "needs a private keyring and data folder: use `make test`")
    }
}

let store: any SecretStore = .platformStore

/// Keeps the samples out of the user's own defaults.
nonisolated final class SampleDefaults: UserDefaults {
    var values: [String: Any] = [:]

    override func object(forKey key: String) -> Any? { values[key] }
    override func removeObject(forKey key: String) { values[key] = nil }
    override func synchronize() -> Bool { true }
}
