#if APPLE
import AtRest
import CoreData

/// Migrates encrypted attributes in batches, with no mapping model.
public enum CoreDataMigration {
    /// Runs the steps that a SQLite store has not had yet, and then purges its history, WAL and free pages. Only ever add
    /// to the end of the list. It carries on after a kill, and rebuilds ranks whose collation the system has changed.
    ///
    /// Call it at each launch, after the store has loaded and before any object is fetched: purging removes the store
    /// from the coordinator and adds it again. Progress counts objects, for each step.
    ///
    /// A store that is mirrored to CloudKit throws `invalidArgument` when there is anything to do, and stays as it is.
    public static func run(
        _ steps: [AttributeMigrationStep], on coordinator: NSPersistentStoreCoordinator,
        progress: ProgressHandler? = nil
    ) throws {
        try Run(steps: steps, coordinator: coordinator)?.perform(as: Job(progress: progress))
    }

    /// Migrates off the cooperative pool. After a cancellation, the next call carries on.
    public static func run(
        _ steps: [AttributeMigrationStep], on coordinator: NSPersistentStoreCoordinator,
        progress: ProgressHandler? = nil
    ) async throws {
        guard let run = try Run(steps: steps, coordinator: coordinator) else { return }
        try await Job.run(progress: progress) { try run.perform(as: $0) }
    }

    /// Does what `run(_:on:progress:)` does, also for a store that is mirrored to CloudKit.
    ///
    /// Deleting the history makes Core Data start its sync again from the beginning, and can lose changes that were not
    /// yet uploaded. Your other devices receive ciphertext, so they need the same keys.
    public static func runResettingCloudKitSync(
        _ steps: [AttributeMigrationStep], on coordinator: NSPersistentStoreCoordinator,
        progress: ProgressHandler? = nil
    ) throws {
        try Run(steps: steps, coordinator: coordinator, mayResetSync: true)?.perform(as: Job(progress: progress))
    }

    /// Does the same on another thread. After a cancellation, the next call carries on.
    public static func runResettingCloudKitSync(
        _ steps: [AttributeMigrationStep], on coordinator: NSPersistentStoreCoordinator,
        progress: ProgressHandler? = nil
    ) async throws {
        guard let run = try Run(steps: steps, coordinator: coordinator, mayResetSync: true) else { return }
        try await Job.run(progress: progress) { try run.perform(as: $0) }
    }
}

/// Unchecked: it is used only on its context's queue, while its caller waits.
private final class Run: @unchecked Sendable {
    /// Sealed, in the store's metadata, which is saved with the objects.
    private struct Ledger: Codable {
        var steps: [StepRecord] = []
        var needsPurge: Bool = false
        /// The signature of each field's ranks.
        var ranks: [String: String] = [:]
    }

    private static let metadataKey: String = "AtRestFields"
    private static let batchSize: Int = 500

    private let context = NSManagedObjectContext(concurrencyType: .privateQueueConcurrencyType)
    private let steps: [AttributeMigrationStep]
    private let coordinator: NSPersistentStoreCoordinator
    private let ledgerField: Field<Data>
    private let mayResetSync: Bool
    private var job = Job()
    private var store: NSPersistentStore
    private var ledger = Ledger()

    /// Nil when there is no step.
    init?(steps: [AttributeMigrationStep], coordinator: NSPersistentStoreCoordinator, mayResetSync: Bool = false) throws
    {
        guard let keys = steps.last?.keys else { return nil }
        guard coordinator.persistentStores.count == 1, let store = coordinator.persistentStores.first,
            store.type == NSSQLiteStoreType
        else {
            throw AtRestError(.invalidArgument, "the coordinator must have exactly one store, of the SQLite type")
        }
        self.steps = steps
        self.coordinator = coordinator
        self.store = store
        ledgerField = try .ledger(under: keys)
        self.mayResetSync = mayResetSync
        context.persistentStoreCoordinator = coordinator
    }

    func perform(as job: Job) throws {
        self.job = job
        try context.performAndWait { try migrate() }
    }

    private func migrate() throws {
        if let sealed = coordinator.metadata(for: store)[Self.metadataKey] {
            let json = try ledgerField.open(sealed as? Data)
            guard let stored = try? JSONDecoder().decode(Ledger.self, from: json) else {
                throw AtRestError(.unsupported, "the store's fields need a later release of AtRest")
            }
            try StepRecord.check(stored.steps, areStartOf: steps.map(\.record))
            ledger = stored
        }
        if ledger.steps.count < steps.count || ledger.needsPurge, !mayResetSync { try refuseCloudKit() }
        for step in steps.dropFirst(ledger.steps.count) {
            ledger.needsPurge = true
            try convertAll(step)
            try finish(step)
            ledger.steps.append(step.record)
            try save()
        }
        // A field's last step says what it is now.
        for step in Dictionary(steps.map { ($0.fieldName, $0) }, uniquingKeysWith: { $1 }).values
        where try step.rankSignature() != ledger.ranks[step.fieldName] {
            try finish(step)
            try save()
        }
        if ledger.needsPurge { try purge() }
    }

    /// No public property says so. The container leaves its options on the store, and its marks in the metadata.
    private func refuseCloudKit() throws {
        let names = (store.options ?? [:]).keys.compactMap { $0 as? String } + coordinator.metadata(for: store).keys
        guard names.contains(where: { $0.contains("CloudKit") || $0.contains("Mirroring") }) else { return }
        throw AtRestError(
            .invalidArgument, "the store is mirrored to CloudKit, and migrating it would reset its sync",
            hint: "if that is meant, and every device has the keys, call runResettingCloudKitSync")
    }

    private func convertAll(_ step: AttributeMigrationStep) throws {
        let attributes = NSEntityDescription.entity(forEntityName: step.entity, in: context)?.attributesByName
        try step.requireClearable { attributes?[$0]?.isOptional == true }
        let request = NSFetchRequest<NSManagedObjectID>(entityName: step.entity)
        let names = [step.source] + step.cleared
        request.resultType = .managedObjectIDResultType
        request.predicate = NSCompoundPredicate(
            orPredicateWithSubpredicates: names.map { NSPredicate(format: "%K != nil", argumentArray: [$0]) })
        let ids = try context.fetch(request)
        try job.begin(total: Int64(ids.count))
        for start in stride(from: 0, to: ids.count, by: Self.batchSize) {
            let batch = ids[start...].prefix(Self.batchSize)
            try SystemCalls.releasingTemporaries {
                for object in try batch.map(context.existingObject(with:)) {
                    if let value = object.value(forKey: step.source) { try step.convert(value, object) }
                    // In the same save, so that each object shows whether it has been done.
                    step.emptyOldAttributes(of: object)
                }
                try save()
            }
            try job.advance(by: batch.count)
        }
    }

    private func finish(_ step: AttributeMigrationStep) throws {
        try step.finish(context)
        ledger.ranks[step.fieldName] = try step.rankSignature()
    }

    private func save() throws {
        var metadata = coordinator.metadata(for: store)
        metadata[Self.metadataKey] = try ledgerField.seal(JSONEncoder().encode(ledger)).ciphertext
        coordinator.setMetadata(metadata, for: store)
        try context.save()
        context.reset()
    }

    private func purge() throws {
        guard let url = store.url else { return }
        let options = store.options ?? [:]
        let configuration = store.configurationName
        if options[NSPersistentHistoryTrackingKey] as? Bool == true {
            _ = try context.execute(NSPersistentHistoryChangeRequest.deleteHistory(before: Date.distantFuture))
        }
        func reopen(with options: [AnyHashable: Any]) throws {
            if coordinator.persistentStores.contains(store) { try coordinator.remove(store) }
            store = try coordinator.addPersistentStore(
                type: .sqlite, configuration: configuration, at: url, options: options)
        }
        // Leaving WAL mode folds the WAL in and deletes it.
        var cleaning = options
        cleaning[NSSQLitePragmasOption] = ["journal_mode": "DELETE", "secure_delete": "ON"]
        cleaning[NSSQLiteManualVacuumOption] = true
        let cleaned = Result {
            try reopen(with: cleaning)
            guard try Files.status(of: url.filePath() + "-wal")?.size ?? 0 == 0 else {
                throw AtRestError(
                    .busy, "old values are still in the store's WAL, because it is open elsewhere",
                    hint: "close it there, and migrate again")
            }
        }
        // Also after a failure, so that the app still has its store.
        try reopen(with: options)
        try cleaned.get()
        ledger.needsPurge = false
        try save()
    }
}
#endif
