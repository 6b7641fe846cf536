#if APPLE
import AtRestApple
import CoreData
import SwiftData
import Testing

@available(iOS 17, macOS 14, *)
@Model final class Memo {
    var text: String

    init(text: String) { self.text = text }
}

/// On a Mac this runs against Core Data and SwiftData. Elsewhere their stand-ins only create the store's file.
@Suite(.serialized) @MainActor struct WholeStoreTests {
    let fixture: VaultFixture
    let vault: Vault
    let canary = "canary-\(UUID())"
    var url: URL { fixture.scratch["Stores/Model.sqlite"] }

    init() throws {
        fixture = try VaultFixture()
        vault = try fixture.create()
    }

    func container(attributes: [String] = ["text"], change: (NSAttributeDescription) -> Void = { _ in })
        -> NSPersistentContainer
    {
        let entity = NSEntityDescription()
        entity.name = "Note"
        entity.properties = attributes.map { name in
            let attribute = NSAttributeDescription()
            attribute.name = name
            attribute.attributeType = name == "photo" ? .binaryDataAttributeType : .stringAttributeType
            attribute.isOptional = true
            change(attribute)
            return attribute
        }
        let model = NSManagedObjectModel()
        model.entities = [entity]
        let container = NSPersistentContainer(name: "Model", managedObjectModel: model)
        container.persistentStoreDescriptions = [NSPersistentStoreDescription(url: url)]
        return container
    }

    func saveCanary(in container: NSPersistentContainer) throws {
        let note = NSEntityDescription.insertNewObject(forEntityName: "Note", into: container.viewContext)
        note.setValue(canary, forKey: "text")
        try container.viewContext.save()
        for store in container.persistentStoreCoordinator.persistentStores {
            try container.persistentStoreCoordinator.remove(store)
        }
    }

    func texts(in container: NSPersistentContainer) throws -> [String?] {
        let request = NSFetchRequest<NSManagedObject>(entityName: "Note")
        request.sortDescriptors = [NSSortDescriptor(key: "text", ascending: true)]
        return try container.viewContext.fetch(request).map { $0.value(forKey: "text") as? String }
    }

    func expectEncrypted() throws {
        #expect(
            try FileType(recognizing: fixture.scratch.read("Stores/Model.sqlite"), fileSize: nil) == .encryptedDatabase)
        #expect(try fixture.tree().values.allSatisfy { $0.range(of: canary.data) == nil })
        #expect(try vault.verify().isIntact)
    }

    @Test func aNewStoreIsSavedMigratedAndReadAgain() throws {
        let first = container()
        try first.loadEncryptedStores(using: vault)
        try saveCanary(in: first)
        let second = container(attributes: ["text", "added"])
        try second.loadEncryptedStores(using: vault)
        #expect(try texts(in: second) == [canary])
        try expectEncrypted()
    }

    @Test func aPlainStoreIsConverted() throws {
        try Folders.make(url.deletingLastPathComponent().path)
        let plain = container()
        plain.loadPersistentStores { _, error in #expect(error == nil) }
        try saveCanary(in: plain)
        let encrypted = container()
        try encrypted.loadEncryptedStores(using: vault)
        #expect(try texts(in: encrypted) == [canary])
        try expectEncrypted()
    }

    @Test func aLockedVaultLoadsNothing() throws {
        vault.lock()
        let container = container()
        expectRefusal(.keyUnavailable, naming: "locked") { try container.loadEncryptedStores(using: vault) }
        #expect(container.persistentStoreCoordinator.persistentStores.isEmpty)
        #expect(!FileManager.default.fileExists(atPath: url.path))
    }

    @Test func whatGoesRoundSQLiteMustBeAccepted() throws {
        let container = container(attributes: ["text", "photo"]) { attribute in
            if attribute.name == "photo" { attribute.allowsExternalBinaryDataStorage = true }
            if attribute.name == "text" { attribute.isIndexedBySpotlight = true }
        }
        expectRefusal(.invalidArgument, naming: #".externalStorage("Note.photo"), .spotlight("Note.text")"#) {
            try container.loadEncryptedStores(using: vault, accepting: [.externalStorage("Note.other")])
        }
        let stores = try container.loadEncryptedStores(
            using: vault, accepting: [.externalStorage("Note.photo"), .spotlight("Note.text"), .cache("list")])

        let request = NSFetchRequest<NSManagedObject>(entityName: "Note")
        request.sortDescriptors = [NSSortDescriptor(key: "text", ascending: true)]
        let context = container.viewContext
        #expect(try stores.makeResultsController(for: request, in: context, cacheName: "list").cacheName == "list")
        expectRefusal(.invalidArgument, naming: #".cache("other")"#) {
            try stores.makeResultsController(for: request, in: context, cacheName: "other")
        }
    }

    @Test func otherKindsOfStore() throws {
        let mirrored = container()
        mirrored.persistentStoreDescriptions[0].cloudKitContainerOptions = .init(containerIdentifier: "iCloud.example")
        expectRefusal(.invalidArgument, naming: ".cloudKit") { try mirrored.loadEncryptedStores(using: vault) }
        let binary = container()
        binary.persistentStoreDescriptions[0].type = NSBinaryStoreType
        expectRefusal(.invalidArgument, naming: "only SQLite") { try binary.loadEncryptedStores(using: vault) }
        let inMemory = container()
        inMemory.persistentStoreDescriptions[0].type = NSInMemoryStoreType
        #expect(try inMemory.loadEncryptedStores(using: vault).folders.isEmpty)
    }

    @available(iOS 17, macOS 14, *)
    @Test func aSwiftDataStore() throws {
        let schema = Schema([Memo.self])
        let configuration = ModelConfiguration(url: url, cloudKitDatabase: .none)
        let context = ModelContext(try configuration.makeEncryptedContainer(for: schema, using: vault))
        context.insert(Memo(text: canary))
        try context.save()
        let again = ModelContext(try configuration.makeEncryptedContainer(for: schema, using: vault))
        #expect(try again.fetch(FetchDescriptor<Memo>()).map(\.text) == [canary])
        try expectEncrypted()

        expectRefusal(.invalidArgument, naming: ".cloudKit") {
            try ModelConfiguration(url: url, cloudKitDatabase: .private("iCloud.example"))
                .makeEncryptedContainer(for: schema, using: vault)
        }
    }

    #if STAND_INS
    @Test func externalStorageInSwiftData() throws {
        let schema = Schema([Memo.self])
        schema.entities[0].attributes = [.init(standInFor: "photo", options: [.externalStorage])]
        let configuration = ModelConfiguration(url: url)
        expectRefusal(.invalidArgument, naming: "Memo.photo") {
            try configuration.makeEncryptedContainer(for: schema, using: vault)
        }
        _ = try configuration.makeEncryptedContainer(
            for: schema, using: vault, accepting: [.externalStorage("Memo.photo")])
        try expectEncrypted()
    }
    #endif
}
#endif
