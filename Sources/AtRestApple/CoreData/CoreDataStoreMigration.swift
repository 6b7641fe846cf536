#if APPLE
import AtRest
import CoreData

/// Migrates one Core Data store.
///
/// Unchecked: it is used only on its context's queue, while its caller waits.
final class CoreDataStoreMigration: FieldMigration, @unchecked Sendable {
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
    private let ledgerSeal: LedgerSeal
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
        ledgerSeal = try LedgerSeal(keys: keys)
        self.mayResetSync = mayResetSync
        context.persistentStoreCoordinator = coordinator
    }

    func run(as job: Job) throws {
        self.job = job
        try context.performAndWait {
            try loadLedger()
            try run(steps)
        }
    }

    func record(of step: AttributeMigrationStep) -> StepRecord { step.record }

    func finishedSteps() -> [StepRecord] { ledger.steps }

    func perform(_ step: AttributeMigrationStep, number: Int) throws {
        try refuseCloudKit()
        ledger.needsPurge = true
        try convertAll(step)
        try buildIndexes(of: step)
    }

    func markFinished(_ record: StepRecord, number: Int) throws {
        ledger.steps.append(record)
        try save()
    }

    func refreshIndexes(after steps: [AttributeMigrationStep]) throws {
        // The purge that follows would refuse, and by then this would have saved.
        if ledger.needsPurge { try refuseCloudKit() }
        // A field's last step says what it is now.
        var lastSteps: [String: AttributeMigrationStep] = [:]
        for step in steps { lastSteps[step.fieldName] = step }
        for (name, step) in lastSteps where try step.rankSignature() != ledger.ranks[name] {
            try buildIndexes(of: step)
            try save()
        }
    }

    private func loadLedger() throws {
        guard let sealed = coordinator.metadata(for: store)[Self.metadataKey] else { return }
        guard let stored = try ledgerSeal.open(sealed as? Data, as: Ledger.self) else {
            throw AtRestError(.unsupported, "the store's fields need a later release of AtRest")
        }
        ledger = stored
    }

    /// No public property says so. The container leaves its options on the store, and its marks in the metadata.
    private func refuseCloudKit() throws {
        guard !mayResetSync else { return }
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

    private func buildIndexes(of step: AttributeMigrationStep) throws {
        try step.finish(context)
        ledger.ranks[step.fieldName] = try step.rankSignature()
    }

    private func save() throws {
        var metadata = coordinator.metadata(for: store)
        metadata[Self.metadataKey] = try ledgerSeal.seal(ledger)
        coordinator.setMetadata(metadata, for: store)
        try context.save()
        context.reset()
    }

    func purge() throws {
        guard ledger.needsPurge, let url = store.url else { return }
        try refuseCloudKit()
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
