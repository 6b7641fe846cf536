import AtRestApple
import Foundation
import Testing

#if STAND_INS
import CoreData
import SwiftData
#endif

@MainActor private func show(_ fraction: Double?) {}

@Suite struct FolderSamples {
    let sandbox: Sandbox
    var vault: Vault { sandbox.vault }
    var storeFolder: URL { sandbox["Stores"] }

    init() throws {
        sandbox = try Sandbox()
        try FileManager.default.createDirectory(at: storeFolder, withIntermediateDirectories: false)
        try sandbox.vault.databaseFile(named: "seed").convert(to: .plain(at: sandbox["Stores/Model.sqlite"]))
    }

    func kind(_ name: String = "Stores/Model.sqlite") throws -> FileType? {
        try FileInspection(of: .file(sandbox[name])).type
    }

    @Test func inAndOut() throws {
        try vault.encryptDatabases(in: storeFolder)
        #expect(try kind() == .encryptedDatabase)
        try vault.decryptDatabases(in: storeFolder)
        #expect(try kind() == .sqlite)
    }

    @Test func progressAndOneDatabase() async throws {
        let folder = try await vault.encryptDatabases(in: storeFolder) { progress in
            Task { @MainActor in show(progress.fractionCompleted) }
        }
        try export(from: folder, to: sandbox["export"])
        #expect(try kind("export") == .sqlite)
    }

    func export(from folder: EncryptedFolder, to exportURL: URL) throws {
        let file = try folder.databaseFile(at: storeFolder.appendingPathComponent("Model.sqlite"))
        let report = try file.verify()
        try file.convert(to: .plain(at: exportURL))
        #expect(report.isIntact)
    }

    @Test func withoutAVault() throws {
        let key = try SecretBytes.random()
        let folder = try DatabaseKey.raw(key).encryptDatabases(in: storeFolder)
        folder.close()
        #expect(try kind() == .encryptedDatabase)
    }

    #if STAND_INS
    @Test func coreData() throws {
        let container = NSPersistentContainer(name: "Model")
        container.persistentStoreDescriptions = [
            NSPersistentStoreDescription(url: storeFolder.appending(path: "Model.sqlite"))
        ]
        let stores = try container.loadEncryptedStores(using: vault)
        #expect(stores.folders.count == 1)
        #expect(try kind() == .encryptedDatabase)
    }

    @Test func accepting() throws {
        let container = NSPersistentContainer(name: "Model")
        let request = NSFetchRequest<NSManagedObject>(entityName: "Note")
        let stores = try container.loadEncryptedStores(
            using: vault, accepting: [.externalStorage("Note.photo"), .cache("list")])
        let controller = try stores.makeResultsController(for: request, in: container.viewContext, cacheName: "list")
        #expect(controller.cacheName == "list")
    }

    @Test func swiftData() throws {
        let configuration = ModelConfiguration(url: storeFolder.appending(path: "Model.store"), cloudKitDatabase: .none)
        let container = try configuration.makeEncryptedContainer(for: Schema([User.self]), using: vault)
        #expect(try ModelContext(container).fetch(FetchDescriptor<User>()).isEmpty)
        #expect(try kind("Stores/Model.store") == .encryptedDatabase)
    }
    #endif
}
