import AtRestLegacy
import Foundation
import Testing

@testable import AtRestCore

/// What comes into a vault keeps what it was.
@Suite struct ImportTests {
    struct Profile: Codable, Equatable {
        let name: String
        let joined: Date
    }

    let fixture: VaultFixture
    let vault: Vault

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    @Test(arguments: [1_000_000_000.25, 0, -86400.5])
    func filesKeepTheirDates(seconds: Double) async throws {
        let date = Date(timeIntervalSince1970: seconds)
        try Folders.make(fixture.scratch["in"].path)
        let url = try fixture.scratch.write("in/photo", .ramp(9))
        try OpenFile(url.path, .read).setModificationDate(date)

        try await vault.files.importFolder(at: fixture.scratch["in"])
        try await vault.files.importFile(at: url, named: "async")
        try { try vault.files.importFile(at: url, named: "sync") }()
        _ = try await LegacyMigration(into: vault).migrateFile(at: url, format: .unencrypted, named: "migrated")
        try vault.files.move(named: "photo", to: "moved")
        #expect(try vault.files.list().map(\.modificationDate) == Array(repeating: date, count: 4))

        _ = try await vault.files.exportFolder(to: fixture.scratch["out"])
        #expect(try Files.status(of: fixture.scratch["out/moved"].path)?.modified == date)
        try await vault.files.write(.file(url), named: "written")
        #expect(try #require(try vault.files.info(named: "written")).modificationDate.timeIntervalSinceNow > -3600)
    }

    @Test func aCodableThatWasKeptAsDataReadsAsItsType() throws {
        let profile = Profile(name: "Aino", joined: Date(timeIntervalSinceReferenceDate: 5))
        let json = try JSONEncoder().encode(profile)
        let xml = PropertyListEncoder()
        xml.outputFormat = .xml
        let defaults = try #require(MemoryDefaults(suiteName: nil))
        defaults.values = [
            "json": json, "text": String(decoding: json, as: UTF8.self),
            "binary": try PropertyListEncoder().encode(profile), "xml": try xml.encode(profile),
        ]
        let names = Array(defaults.values.keys)
        try vault.preferences.importDefaults(names, from: defaults, removingOriginals: true)
        for name in names { #expect(try vault.preferences.value(for: VaultPreferenceKey<Profile>(name)) == profile) }
        #expect(try vault.preferences.value(for: VaultPreferenceKey<Data>("json")) == json)
        #expect(
            failure { try vault.preferences.value(for: VaultPreferenceKey<[Int]>("json")) }?.code == .invalidArgument)

        try vault.preferences.set("12", for: token)
        #expect(
            failure { try vault.preferences.value(for: VaultPreferenceKey<Int>(token.name)) }?.code == .invalidArgument)
    }

    @Test func aCacheFileNeverTakesAKeptFilesPlace() throws {
        try vault.files.write("kept".data, named: "photo")
        try vault.cache.write("downloaded".data, named: "download")
        for files in [vault.files, vault.cache] {
            expectRefusal(.alreadyExists, naming: "not a cache file") {
                try files.move(named: "download", to: "photo", replacing: true)
            }
        }
        try vault.files.move(named: "photo", to: "download", replacing: true)
        try vault.evictCache(toFit: 0)
        #expect(try vault.files.read(named: "download") == "kept".data)
    }
}
