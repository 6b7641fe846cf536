#if APPLE
import AtRestApple
import AtRestLegacy
import CoreData
import Testing

/// On a Mac this runs against Core Data, and elsewhere against a stand-in.
@Suite(.serialized) @MainActor struct CoreDataTests {
    struct Stop: Error {}

    let fixture: VaultFixture
    let vault: Vault
    let field: Field<String?>
    let name: EncryptedAttribute<String?>

    init() throws {
        fixture = try VaultFixture()
        var limits = Limits()
        limits.fieldBytes = 20
        vault = try Vault.create(at: fixture.url, using: fixture.key, limits: limits)
        field = try vault.field(String?.self, "User.name", search: [.exact, .prefix], order: .standard)
        name = EncryptedAttribute(field, entity: "User", attribute: "name")
    }

    func open(_ file: String = "store", options: [String: Any] = [NSPersistentHistoryTrackingKey: true]) throws
        -> SealingContext
    {
        let model = NSManagedObjectModel()
        let entity = NSEntityDescription()
        let types: [String: NSAttributeType] = [
            "uuid": .UUIDAttributeType, "plain": .stringAttributeType, "name": .binaryDataAttributeType,
            "nameExact": .integer32AttributeType, "namePrefix": .integer32AttributeType,
            "nameRank": .integer64AttributeType, "oldHash": .stringAttributeType,
        ]
        entity.name = "User"
        entity.properties = types.map { key, type in
            let attribute = NSAttributeDescription()
            attribute.name = key
            attribute.attributeType = type
            attribute.isOptional = true
            // As Xcode's model editor does.
            if type == .integer64AttributeType { attribute.defaultValue = Int64(0) }
            return attribute
        }
        model.entities = [entity]
        let coordinator = NSPersistentStoreCoordinator(managedObjectModel: model)
        let context = SealingContext(concurrencyType: .mainQueueConcurrencyType)
        _ = try coordinator.addPersistentStore(
            type: .sqlite, at: fixture.scratch[file], options: options)
        context.persistentStoreCoordinator = coordinator
        return context
    }

    func close(_ context: NSManagedObjectContext) {
        guard let coordinator = context.persistentStoreCoordinator else { return }
        for store in coordinator.persistentStores { #expect(throws: Never.self) { try coordinator.remove(store) } }
    }

    func insert(into context: NSManagedObjectContext) -> NSManagedObject {
        NSEntityDescription.insertNewObject(forEntityName: "User", into: context)
    }

    func request(_ predicate: NSPredicate? = nil) throws -> NSFetchRequest<NSManagedObject> {
        let request = NSFetchRequest<NSManagedObject>(entityName: "User")
        request.predicate = predicate
        request.sortDescriptors = try name.sortDescriptors()
        return request
    }

    func names(in context: NSManagedObjectContext, _ predicate: NSPredicate? = nil) throws -> [String?] {
        try context.fetch(request(predicate)).map(name.value)
    }

    @Test func theOrderHoldsThroughSavedAndUnsavedChanges() throws {
        let context = try open()
        var generator = SeededGenerator(state: 8)
        var twin = [(object: NSManagedObject, value: String?)]()
        for round in 0..<120 {
            // The second half crowds one spot, so that ranks have to move.
            let value =
                round % 17 == 0
                ? nil : round < 50 ? "m\(Int.random(in: 100...130, using: &generator))" : "m115 \(100 + round)"
            let chance = Int.random(in: 0..<10, using: &generator)
            if chance == 0, !twin.isEmpty { context.delete(twin.removeFirst().object) }
            let object = chance == 1 && !twin.isEmpty ? twin.removeFirst().object : insert(into: context)
            try name.set(value, on: object)
            twin.append((object, value))
            if chance > 7 { try context.save() }
        }
        try context.save()
        #expect(try names(in: open()) == twin.map(\.value).sorted { $0 ?? "" < $1 ?? "" })
    }

    @Test func countsLimitsAndPredicatesAreExact() throws {
        let context = try open()
        for text in ["Annika", "Anne", "Annette", "Anna", "Bo"] { try name.set(text, on: insert(into: context)) }
        try context.save()
        // All four share its token.
        let query = try field.query(prefix: "ANNE")
        let limited = try request()
        limited.fetchLimit = 1
        limited.fetchOffset = 1
        #expect(try name.fetch(limited, matching: query, in: context).map(name.value) == ["Annette"])
        #expect(try name.count(matching: query, in: context) == 2)
        #expect(try names(in: context, name.predicate(matching: query, in: context)) == ["Anne", "Annette"])
        #expect(try names(in: context, name.predicate(from: "Annf", through: "C", in: context)) == ["Annika", "Bo"])
        #expect(try names(in: context, name.predicate(from: "C", in: context)) == [])
    }

    @Test func whatIsWrongThrows() throws {
        let context = try open()
        let first = insert(into: context)
        let second = insert(into: context)
        let unique = EncryptedAttribute(
            try vault.field(String.self, "User.name", options: FieldOptions(isUnique: true)), entity: "User",
            attribute: "name")
        try unique.set("Ann", on: first)
        #expect(failure { try unique.set("ANN", on: second) }?.code == .constraintViolated)
        second.setValue(first.value(forKey: "name"), forKey: "name")
        #expect(failure { try name.value(of: second) }?.code == .damaged)
        #expect(
            failure { try EncryptedAttribute(field, entity: "User", attribute: "plain").set("x", on: first) }?.code
                == .invalidArgument)
        vault.lock()
        #expect(failure { try name.value(of: first) }?.code == .keyUnavailable)
    }

    @Test func aContextSealsAtSaveUnderEachPolicy() throws {
        let context = try open()
        let heard = Locked(0)
        let user = insert(into: context)
        let tooLong = String(repeating: "x", count: 21)
        let report: SaveFailurePolicy.Reporter = { _, _ in heard.withValue { $0 += 1 } }
        context.stage("Ann", for: name, of: user)
        try context.save()
        context.stage(tooLong, for: name, of: user)
        #expect(context.hasChanges)
        #expect(try name.value(of: user) == tooLong)
        #expect(failure(of: context.save)?.code == .limitExceeded)
        context.failurePolicy = .keepStoredValue(reporting: report)
        try context.save()
        #expect(try names(in: open()) == ["Ann"])
        #expect(!context.hasChanges)
        context.failurePolicy = .storeNil(reporting: report)
        context.stage("Bo", for: name, of: user)
        vault.lock()
        #expect(failure(of: context.save)?.code == .keyUnavailable)
        try vault.unlock(using: fixture.key)
        try context.save()
        #expect(try names(in: open()) == ["Bo"])
        context.stage(tooLong, for: name, of: user)
        try context.save()
        #expect(try names(in: open()) == [nil])
        #expect(user.value(forKey: "nameRank") == nil)
        #expect(heard.withValue { $0 } == 2)
    }

    @Test func aDefaultRankIsNoValueAndAChildContextCannotPlaceOne() throws {
        let context = try open()
        let users = (0..<3).map { _ in insert(into: context) }
        try name.set("b", on: users[0])
        try context.save()
        try name.set("a", on: users[1])
        #expect(try names(in: context, name.predicate(in: context)) == ["a", "b"])
        #if STAND_INS
        context.parent = try open("other")
        #expect(failure { try name.set("c", on: users[2]) }?.code == .invalidArgument)
        #endif
    }

    #if STAND_INS
    @Test func aPurgeThatLeftTheWALIsTriedAgain() throws {
        let coordinator = try #require(try open().persistentStoreCoordinator)
        let wal = try fixture.scratch.write("store-wal", "canary".data)
        for _ in 0..<2 {
            #expect(
                failure { try CoreDataMigration.run([.encrypt("plain", into: name)], on: coordinator) }?.code == .busy)
        }
        try FileManager.default.removeItem(at: wal)
        try CoreDataMigration.run([.encrypt("plain", into: name)], on: coordinator)
    }
    #endif

    @Test func aLegacyAttributeIsImportedAndItsHashCleared() throws {
        let old = OldApp()
        let values = [nil] + (0..<510).map { "name \(1000 + $0)" }
        let context = try open()
        for value in values {
            let object = insert(into: context)
            object.setValue(try value.map { try old.encrypt($0.data).base64EncodedString() }, forKey: "plain")
            object.setValue("hash", forKey: "oldHash")
        }
        try context.save()
        context.reset()
        func migrate(_ format: LegacyFormat, clearing: String = "oldHash", progress: ProgressHandler? = nil) throws {
            try CoreDataMigration.run(
                [.encrypt("plain", into: name, from: .legacy(format.checking(.utf8), as: .text), clearing: [clearing])],
                on: #require(context.persistentStoreCoordinator), progress: progress)
        }
        #expect(failure { try migrate(.cbc(key: SecretBytes(Data(count: 32)), iv: old.iv)) }?.code == .wrongKey)
        for wrong in ["typo", "nameExact"] {
            #expect(failure { try migrate(old.format, clearing: wrong) }?.code == .invalidArgument)
        }
        #expect(throws: Stop.self) { try migrate(old.format) { if $0.completedUnitCount > 0 { throw Stop() } } }
        try migrate(old.format)
        #expect(try names(in: context) == values)
        #expect(
            try context.fetch(request()).allSatisfy { $0.value(forKey: "plain") ?? $0.value(forKey: "oldHash") == nil })
    }

    @Test func migratingInBatchesResumesAndPurges() throws {
        let values: [String?] = [nil] + (0..<600).map { "canary \(1000 + $0 * 7 % 600)" }
        func migrate(_ steps: [AttributeMigrationStep], progress: ProgressHandler? = nil) throws {
            let context = try open()
            defer { close(context) }
            try CoreDataMigration.run(steps, on: #require(context.persistentStoreCoordinator), progress: progress)
        }
        do {
            let context = try open()
            for value in values { insert(into: context).setValue(value, forKey: "plain") }
            try context.save()
            close(context)
        }
        let steps: [AttributeMigrationStep] = [
            .encrypt("plain", into: name), .reseal(name), .decrypt(name, into: "plain"),
        ]
        #expect(throws: Stop.self) { try migrate([steps[0]]) { if $0.completedUnitCount > 0 { throw Stop() } } }
        try migrate([steps[0]])
        try vault.rotate()
        try migrate(Array(steps.prefix(2)))
        let reader = try open()
        #expect(try names(in: reader) == values.sorted { $0 ?? "" < $1 ?? "" })
        #expect(try name.count(matching: field.query(equalTo: "canary 1007"), in: reader) == 1)
        close(reader)
        #if STAND_INS
        #expect(!StandInFile.at(fixture.scratch["store"]).leftovers.values.joined().contains { $0 is String })
        #else
        #expect(try !fixture.tree().values.contains { $0.range(of: "canary".data) != nil })
        #endif
        #expect(failure { try migrate([steps[0]]) }?.code == .unsupported)
        expectRefusal(.invalidArgument, naming: "step 2") { try migrate([steps[0], steps[2]]) }
        try migrate(steps)
        let context = try open()
        #expect(try Set(context.fetch(request()).map { $0.value(forKey: "plain") as? String }) == Set(values))
        #expect(try Set(names(in: context)) == [nil])
    }

    #if STAND_INS
    @Test func aCloudKitStoreIsMigratedOnlyWhenAskedByName() throws {
        let context = try open(options: ["NSPersistentCloudKitContainerOptionsKey": true])
        let coordinator = try #require(context.persistentStoreCoordinator)
        insert(into: context).setValue("Ann", forKey: "plain")
        try context.save()
        let steps: [AttributeMigrationStep] = [.encrypt("plain", into: name)]
        expectRefusal(.invalidArgument, naming: "CloudKit") { try CoreDataMigration.run(steps, on: coordinator) }
        #expect(coordinator.metadata(for: coordinator.persistentStores[0]).isEmpty)
        try CoreDataMigration.runResettingCloudKitSync(steps, on: coordinator)
        context.reset()
        #expect(try context.fetch(request()).map(name.value) == ["Ann"])
        try CoreDataMigration.run(steps, on: coordinator)
    }

    @Test func thePolicyEncryptsAndIndexes() throws {
        final class Policy: EncryptingMigrationPolicy {
            var given: [AttributeMigrationStep] = []
            override func steps() -> [AttributeMigrationStep] { given }
        }
        let source = try open("old")
        let destination = try open("new")
        let policy = Policy()
        let manager = NSMigrationManager(standInFor: destination)
        let mapping = NSEntityMapping()
        policy.given = [.encrypt("plain", into: name)]
        for value in ["Cy", nil, "Ann"] {
            let object = insert(into: source)
            object.setValue(value, forKey: "plain")
            try policy.createDestinationInstances(forSource: object, in: mapping, manager: manager)
        }
        try policy.endInstanceCreation(forMapping: mapping, manager: manager)
        #expect(try names(in: destination) == [nil, "Ann", "Cy"])
        #expect(try destination.fetch(request()).allSatisfy { $0.value(forKey: "plain") == nil })
    }

    @Test func aTransformerCanOnlyReport() throws {
        let heard = Locked(0)
        #expect(
            failure { try EncryptingTransformer.register(field, forName: "T") { _, _ in } }?.code == .invalidArgument)
        try EncryptingTransformer.register(
            vault.field(String.self, "note", options: FieldOptions(bindsRow: false)), forName: "T"
        ) { _, _ in heard.withValue { $0 += 1 } }
        let transformer = try #require(ValueTransformer.standIn(forName: NSValueTransformerName("T")))
        let sealed = transformer.transformedValue("text")
        #expect(sealed is Data)
        #expect(transformer.reverseTransformedValue(sealed) as? String == "text")
        #expect(transformer.transformedValue(1) == nil)
        vault.lock()
        #expect(transformer.reverseTransformedValue(sealed) == nil)
        #expect(heard.withValue { $0 } == 2)
    }
    #endif
}
#endif
