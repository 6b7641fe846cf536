// A stand-in. Declarations: developer.apple.com/documentation/coredata/ nspersistentcontainer, nspersistentstoredescription
// and nsfetchedresultscontroller. Its objects stay in memory, but it does open a SQLite file by its path.
import AtRestCSQLite

public let NSInMemoryStoreType = "InMemory"
public let NSBinaryStoreType = "Binary"

open class NSPersistentCloudKitContainerOptions: NSObject {
    public init(containerIdentifier: String) {}
}

open class NSPersistentStoreDescription: NSObject {
    open var url: URL?
    open var type = NSSQLiteStoreType
    open var shouldAddStoreAsynchronously = false
    open var cloudKitContainerOptions: NSPersistentCloudKitContainerOptions?

    public init(url: URL) { self.url = url }
}

open class NSPersistentContainer: NSObject {
    public let managedObjectModel: NSManagedObjectModel
    public let persistentStoreCoordinator: NSPersistentStoreCoordinator
    public let viewContext = NSManagedObjectContext(concurrencyType: .mainQueueConcurrencyType)
    open var persistentStoreDescriptions: [NSPersistentStoreDescription] = []

    public convenience init(name: String) { self.init(name: name, managedObjectModel: NSManagedObjectModel()) }

    public init(name: String, managedObjectModel model: NSManagedObjectModel) {
        managedObjectModel = model
        persistentStoreCoordinator = NSPersistentStoreCoordinator(managedObjectModel: model)
        viewContext.persistentStoreCoordinator = persistentStoreCoordinator
    }

    open func loadPersistentStores(
        completionHandler block: @escaping (NSPersistentStoreDescription, (any Error)?) -> Void
    ) {
        for description in persistentStoreDescriptions {
            do {
                guard let url = description.url else { throw CocoaError(.fileNoSuchFile) }
                if description.type == NSSQLiteStoreType { try standInCreateStore(at: url) }
                _ = try persistentStoreCoordinator.addPersistentStore(type: .sqlite, at: url)
                block(description, nil)
            } catch {
                block(description, error)
            }
        }
    }
}

/// As Core Data is reported to begin a store.
public func standInCreateStore(at url: URL) throws {
    var connection: OpaquePointer?
    defer { sqlite3_close(connection) }
    let sql =
        "PRAGMA page_size = 4096; PRAGMA auto_vacuum = 2; PRAGMA journal_mode = WAL; CREATE TABLE IF NOT EXISTS Z_METADATA(x)"
    guard sqlite3_open_v2(url.path, &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, nil) == SQLITE_OK,
        sqlite3_exec(connection, sql, nil, nil, nil) == SQLITE_OK
    else { throw CocoaError(.fileReadUnknown) }
}

open class NSFetchedResultsController<ResultType: NSFetchRequestResult>: NSObject {
    public let cacheName: String?

    public init(
        fetchRequest: NSFetchRequest<ResultType>, managedObjectContext context: NSManagedObjectContext,
        sectionNameKeyPath: String?, cacheName name: String?
    ) { cacheName = name }
}
