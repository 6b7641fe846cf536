import AtRest
import Foundation
import Testing

/// Each kind of damage to each part of a vault costs what a model says, and no more. None of it is silent.
@Suite struct DamageModelTests {
    static let isThorough = ProcessInfo.processInfo.environment["ATREST_THOROUGH"] != nil
    static let seeds: [UInt64] = isThorough ? [1, 2, 3] : [1]

    /// What doctor and salvage made of a damaged copy.
    struct Outcome {
        let found: VaultReport
        let lost: VaultReport
        let saved: VaultContents
    }

    @Test(arguments: seeds) func noBlockOfTheCatalogCostsAnything(seed: UInt64) throws {
        let full = try FullVault(seed: seed, fileCount: Self.isThorough ? 300 : 40)
        for block in 0..<(try full.scratch.read("vault/store.db").count / 4096) {
            let harm: Harm = (block + Int(seed)).isMultiple(of: 2) ? .zeroed(block: block) : .scrambled(block: block)
            let outcome = try examine(full, "store.db", harm)
            #expect(outcome.found.problems.map(\.item) == ["store.db"], "\(harm)")
            #expect(outcome.found.problems.map(\.remedy) == [.repair], "\(harm)")
            #expect(outcome.lost.problems == [], "\(harm)")
            #expect(outcome.saved == full.contents, "\(harm)")
            #expect(try Vault.doctor(at: full.scratch["work"]).report.problems.map(\.item) == ["store.db"], "\(harm)")

            // It can be read as it is, also by a handle that then lives through the repair.
            let vault = try full.fixture.open("work")
            for file in try vault.files.list() {
                #expect(try vault.files.read(named: file.name) == full.contents.items["file \(quoted(file.name))"])
            }
            #expect(try vault.preferences.json(named: "p5") == full.contents.items["preference p5"], "\(harm)")
            let repair = try Vault.repair(at: full.scratch["work"], using: full.fixture.key)
            #expect(repair.mended.map(\.item) == ["store.db"], "\(harm)")
            #expect(repair.isIntact, "\(harm)")
            #expect(try VaultContents(of: vault) == full.contents, "\(harm)")
            #expect(try vault.verify().isIntact, "\(harm)")
        }
    }

    @Test(arguments: seeds) func noKeyFileCostsAnything(seed: UInt64) throws {
        let full = try FullVault(seed: seed, fileCount: 2)
        for name in ["vault.json", "keyring.age", "keyring.spare"] {
            let size = try full.scratch.read("vault/" + name).count
            for harm in [
                Harm.zeroed(block: 0), .scrambled(block: (size - 1) / 4096), .removed, .cut(to: size / 2), .older,
            ] {
                let context: Comment = "\(name) \(harm)"
                let outcome = try examine(full, name, harm)
                #expect(outcome.found.problems.map(\.item) == [name], context)
                #expect(outcome.lost.problems == [], context)
                #expect(outcome.saved == full.contents, context)
                #expect(try Vault.doctor(at: full.scratch["work"]).report.problems.map(\.item) == [name], context)

                for protector in try full.protectors {
                    _ = try Vault.openLightly(at: full.scratch["work"], using: [protector])
                }
                for folder in ["work", "new"] {
                    #expect(
                        failure { try Vault.open(at: full.scratch[folder], using: [full.removed]) }?.code == .wrongKey,
                        context)
                }
                #expect(try Vault.protectors(at: full.scratch["work"]).count == 3, context)
                let repair = try Vault.repair(at: full.scratch["work"], using: [quickPassphrase("open")])
                #expect(repair.mended.map(\.item) == [name], context)
                #expect(try full.scratch.read("work/" + name) == full.scratch.read("vault/" + name), context)
            }
        }
    }

    @Test(arguments: seeds) func damageToAnItemCostsOnlyThatItem(seed: UInt64) throws {
        let full = try FullVault(seed: seed, fileCount: Self.isThorough ? 12 : 1)
        var generator = SeededGenerator(state: seed)
        for (path, owner) in full.owners.sorted(by: { $0.value + $0.key.suffix(3) < $1.value + $1.key.suffix(3) }) {
            let size = try full.scratch.read("vault/" + path).count
            let block = Int.random(in: 0...(size - 1) / 4096, using: &generator)
            for harm in [Harm.zeroed(block: 0), .scrambled(block: block), .removed, .cut(to: size - 1)] {
                let outcome = try examine(full, path, harm)
                let context: Comment = "\(owner) in \(path) \(harm)"
                if path.hasPrefix("databases/") {
                    check(outcome, of: full, database: String(path.dropFirst(10).dropLast(3)), harm, context)
                    continue
                }
                var rest = full.contents
                rest.items[owner] = nil
                #expect(outcome.saved == rest, context)
                let named = outcome.found.problems.map(\.item)
                #expect(outcome.lost.problems.map(\.item) == named, context)
                switch (harm, path.prefix(6), path.suffix(4)) {
                // The system may empty the cache.
                case (.removed, "cache/", _): #expect(named == [], context)
                // A power cut may tear it.
                case (_, "cache/", _): #expect(outcome.found.unchecked.map(\.item) == [owner], context)
                // Data without its envelope is what an unfinished drop leaves.
                case (.removed, "inbox/", ".age"): #expect(outcome.found.leftovers.count == 1, context)
                case (_, "inbox/", _): #expect(outcome.found.problems.map(\.subject.kind) == [.inboxItem], context)
                default: #expect(named == [owner], context)
                }
            }
        }
    }

    @Test func aCatalogThatIsCutOrGoneLosesOnlyWhatIsReported() throws {
        let full = try FullVault(seed: 4, fileCount: 40)
        let size = try full.scratch.read("vault/store.db").count
        for harm in [
            Harm.cut(to: size - 1), .cut(to: size * 3 / 4), .cut(to: size / 2), .cut(to: 4096), .cut(to: 0), .removed,
        ] {
            let outcome = try examine(full, "store.db", harm)
            #expect(outcome.found.problems.first?.item == "store.db", "\(harm)")
            for (item, content) in outcome.saved.items { #expect(content == full.contents.items[item], "\(harm)") }
            if outcome.saved != full.contents {
                #expect(outcome.lost.problems.contains { $0.item == "store.db" }, "\(harm)")
            }

            // A repair that cannot be sure to lose nothing leaves the file alone.
            let before = try? full.scratch.read("work/store.db")
            let repair = try Vault.repair(at: full.scratch["work"], using: full.fixture.key)
            #expect(repair.isIntact == outcome.lost.isIntact, "\(harm)")
            if !repair.isIntact { #expect((try? full.scratch.read("work/store.db")) == before, "\(harm)") }
        }
    }

    @Test func anOlderCatalogOrDatabaseGivesWhatItHeldThen() throws {
        let full = try FullVault(seed: 5, fileCount: 3)
        let catalog = try examine(full, "store.db", .older)
        let later = try #require(full.owners.first { $0.value == "file \"later\"" }?.key)
        for report in [catalog.found, catalog.lost] {
            let reasons = Dictionary(uniqueKeysWithValues: report.problems.map { ($0.item, $0.reason) })
            #expect(reasons == ["file \"deleted\"": .missing, later: .keyLost])
        }
        #expect(catalog.saved.items == full.olderContents.items.filter { $0.key != "file \"deleted\"" })

        // Nothing in a vault says how new a database should be.
        let database = try examine(full, "databases/plain.db", .older)
        #expect(database.saved.rows["plain"] == full.olderContents.rows["plain"])
        #expect(database.saved.items == full.contents.items)
    }

    private func check(_ outcome: Outcome, of full: FullVault, database name: String, _ harm: Harm, _ context: Comment)
    {
        let item = "database \(quoted(name))"
        let all = full.contents.rows[name] ?? [:]
        let saved = outcome.saved.rows[name] ?? [:]
        var others = outcome.saved
        others.rows[name] = all
        #expect(others == full.contents, context)
        #expect(saved.allSatisfy { all[$0.key] == $0.value }, context)
        #expect(outcome.found.problems.map(\.item) == [item], context)
        #expect(outcome.lost.problems.map(\.item) == (saved == all ? [] : [item]), context)
        switch harm {
        case .removed, .zeroed(block: 0), .scrambled(block: 0): break
        // One page holds at most this many.
        default: #expect(saved.count >= all.count - 13, context)
        }
    }

    /// The damaged copy is left in "work", and the salvaged one in "new".
    private func examine(_ full: FullVault, _ path: String, _ harm: Harm) throws -> Outcome {
        try full.fixture.copy("vault", to: "work")
        try? FileManager.default.removeItem(at: full.scratch["new"])
        try full.scratch.harm("work/" + path, harm, older: "older/" + path)
        let before = try full.tree(of: "work")

        let diagnosis = try Vault.doctor(at: full.scratch["work"], using: full.fixture.key)
        #expect(diagnosis.wasOpened, "\(path) \(harm)")
        let lost = try Vault.salvage(at: full.scratch["work"], to: full.scratch["new"], using: full.fixture.key)
        #expect(try full.tree(of: "work") == before, "\(path) \(harm)")
        #expect(
            try Vault.doctor(at: full.scratch["new"], using: full.fixture.key).report.problems == [], "\(path) \(harm)")
        return Outcome(found: diagnosis.report, lost: lost, saved: try VaultContents(of: full.fixture.open("new")))
    }
}
