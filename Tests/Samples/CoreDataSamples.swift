#if STAND_INS
import AtRestApple
import AtRestLegacy
import CoreData
import Testing

nonisolated enum Storage {
    private static let kept = Result { try Vault.temporary() }
    static var vault: Vault { get throws { try kept.get() } }
}

nonisolated final class UserPolicy: EncryptingMigrationPolicy {
    override func steps() throws -> [AttributeMigrationStep] {
        let field = try Storage.vault.field(String?.self, "User.name", search: [.exact, .prefix], order: .standard)
        return [.encrypt("plainName", into: EncryptedAttribute(field, entity: "User", attribute: "name"))]
    }
}

@Suite struct CoreDataSamples {
    typealias User = NSManagedObject

    let sandbox: Sandbox
    let container: (persistentStoreCoordinator: NSPersistentStoreCoordinator, viewContext: NSManagedObjectContext)
    let field: Field<String?>
    let name: EncryptedAttribute<String?>
    let user: User
    var context: NSManagedObjectContext { container.viewContext }

    init() throws {
        sandbox = try Sandbox()
        let model = NSManagedObjectModel()
        let entity = NSEntityDescription()
        let vault = sandbox.vault
        let types: [String: NSAttributeType] = [
            "uuid": .UUIDAttributeType, "name": .binaryDataAttributeType, "nameExact": .integer32AttributeType,
            "namePrefix": .integer32AttributeType, "nameRank": .integer64AttributeType,
            "plainName": .stringAttributeType, "oldName": .binaryDataAttributeType, "nameHash": .stringAttributeType,
        ]
        entity.name = "User"
        entity.properties = types.map { key, type in
            let attribute = NSAttributeDescription()
            attribute.name = key
            attribute.attributeType = type
            attribute.isOptional = true
            return attribute
        }
        model.entities = [entity]
        container = (
            NSPersistentStoreCoordinator(managedObjectModel: model),
            NSManagedObjectContext(concurrencyType: .mainQueueConcurrencyType)
        )
        _ = try container.persistentStoreCoordinator.addPersistentStore(type: .sqlite, at: sandbox["store"])
        container.viewContext.persistentStoreCoordinator = container.persistentStoreCoordinator
        user = NSEntityDescription.insertNewObject(forEntityName: "User", into: container.viewContext)
        let field = try vault.field(String?.self, "User.name", search: [.exact, .prefix], order: .standard)
        let name = EncryptedAttribute(field, entity: "User", attribute: "name")

        try name.set("Annika", on: user)
        let text = try name.value(of: user)
        #expect(text == "Annika")
        self.field = field
        self.name = name
    }

    func storedNames() throws -> [String?] {
        let context = NSManagedObjectContext(concurrencyType: .mainQueueConcurrencyType)
        let request = NSFetchRequest<User>(entityName: "User")
        context.persistentStoreCoordinator = container.persistentStoreCoordinator
        request.sortDescriptors = try name.sortDescriptors()
        return try context.fetch(request).map(name.value)
    }

    func addOldUser(_ value: Any, forKey key: String) throws {
        NSEntityDescription.insertNewObject(forEntityName: "User", into: context).setValue(value, forKey: key)
        try context.save()
    }

    @Test func fetching() throws {
        let query = try field.query(prefix: "ann")
        let request = NSFetchRequest<User>(entityName: "User")
        request.sortDescriptors = try name.sortDescriptors()
        request.fetchLimit = 20

        let page = try name.fetch(request, matching: query, in: context)
        let count = try name.count(matching: query, in: context)
        request.predicate = try name.predicate(matching: query, in: context)
        #expect(page == [user])
        #expect(count == 1)
        #expect(try context.fetch(request) == [user])
    }

    @Test func sealingAtSave() throws {
        let context = SealingContext(concurrencyType: .mainQueueConcurrencyType)
        context.persistentStoreCoordinator = container.persistentStoreCoordinator

        let user = NSEntityDescription.insertNewObject(forEntityName: "User", into: context)
        context.stage("Annika", for: name, of: user)
        try context.save()
        #expect(try storedNames() == ["Annika"])
    }

    @Test func migrating() throws {
        try addOldUser("Bo", forKey: "plainName")
        try CoreDataMigration.run([.encrypt("plainName", into: name)], on: container.persistentStoreCoordinator)
        #expect(try storedNames() == ["Annika", "Bo"])
    }

    @Test func aPolicy() throws {
        let manager = NSMigrationManager(standInFor: context)
        user.setValue("Bo", forKey: "plainName")
        try UserPolicy().createDestinationInstances(forSource: user, in: NSEntityMapping(), manager: manager)
        let copy = try #require(manager.destinationInstances(forEntityMappingName: "", sourceInstances: [user]).first)
        let field = try Storage.vault.field(String?.self, "User.name", search: [.exact, .prefix], order: .standard)
        #expect(try EncryptedAttribute(field, entity: "User", attribute: "name").value(of: copy) == "Bo")
    }

    @Test func migratingAnOldFormat() throws {
        let format = try LegacyFormat.sealedBox(key: .random())
        let nameAttribute = name
        let coordinator = container.persistentStoreCoordinator
        let source = try FieldImport<String?>.legacy(format, as: .text)
        try addOldUser(format.insecureEncrypt(Data("Bo".utf8)), forKey: "oldName")
        try CoreDataMigration.run(
            [.encrypt("oldName", into: nameAttribute, from: source, clearing: ["nameHash"])], on: coordinator)
        #expect(try storedNames() == ["Annika", "Bo"])
    }
}
#endif
