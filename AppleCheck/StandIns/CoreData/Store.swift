// A stand-in that keeps its stores in memory. Declarations: developer.apple.com/documentation/coredata/ and the Core Data
// headers of the iOS 18.0 SDK.

public enum NSAttributeType: UInt, Sendable {
    case integer32AttributeType = 200, integer64AttributeType = 300, stringAttributeType = 700,
        binaryDataAttributeType = 1000
    case UUIDAttributeType = 1100
}

open class NSPropertyDescription: NSObject {
    open var name = ""
    open var isOptional = true
    open var isIndexedBySpotlight = false
}

open class NSAttributeDescription: NSPropertyDescription {
    open var attributeType = NSAttributeType.stringAttributeType
    open var defaultValue: Any?
    open var allowsExternalBinaryDataStorage = false
}

open class NSEntityDescription: NSObject {
    open var name: String?
    open var properties: [NSPropertyDescription] = []
    open var attributesByName: [String: NSAttributeDescription] {
        properties.reduce(into: [:]) { $0[$1.name] = $1 as? NSAttributeDescription }
    }

    open func isKindOf(entity: NSEntityDescription) -> Bool { entity === self }

    open class func entity(forEntityName entityName: String, in context: NSManagedObjectContext) -> NSEntityDescription?
    {
        context.persistentStoreCoordinator?.managedObjectModel.entities.first { $0.name == entityName }
    }

    open class func insertNewObject(forEntityName entityName: String, into context: NSManagedObjectContext)
        -> NSManagedObject
    { context.insert(entityName) }
}

open class NSManagedObjectModel: NSObject {
    open var entities: [NSEntityDescription] = []
}

public let NSSQLiteStoreType = "SQLite"
public let NSSQLitePragmasOption = "NSSQLitePragmasOption"
public let NSSQLiteManualVacuumOption = "NSSQLiteManualVacuumOption"
public let NSPersistentHistoryTrackingKey = "NSPersistentHistoryTrackingKey"

/// What would be on disk.
public final class StandInFile {
    private static let lock = NSLock()
    private nonisolated(unsafe) static var all: [URL: StandInFile] = [:]

    var rows: [Int: (entity: String, values: [String: Any])] = [:]
    var metadata: [String: Any] = [:]
    var lastNumber = 0
    /// Old values linger in each of these, until it is cleared in its own way.
    public internal(set) var leftovers: [String: [Any]] = [:]

    public static func at(_ url: URL) -> StandInFile {
        lock.withLock {
            let file = all[url] ?? StandInFile()
            all[url] = file
            return file
        }
    }
}

open class NSPersistentStore: NSObject {
    public struct StoreType: Sendable {
        public static let sqlite = StoreType()
    }

    open var url: URL?
    public let options: [AnyHashable: Any]?
    public let configurationName: String
    open var type: String { NSSQLiteStoreType }
    let file: StandInFile
    /// It reaches the file only with a save.
    var metadata: [String: Any]

    init(at url: URL, configuration: String?, options: [AnyHashable: Any]?) {
        self.url = url
        self.options = options
        configurationName = configuration ?? "PF_DEFAULT_CONFIGURATION_NAME"
        file = .at(url)
        metadata = file.metadata
        if options?[NSSQLiteManualVacuumOption] as? Bool == true {
            file.leftovers["free pages"] = file.leftovers["history"]
        }
        if (options?[NSSQLitePragmasOption] as? [String: String])?["journal_mode"] == "DELETE" {
            file.leftovers["WAL"] = nil
        }
    }
}

open class NSPersistentStoreCoordinator: NSObject {
    public let managedObjectModel: NSManagedObjectModel
    open private(set) var persistentStores: [NSPersistentStore] = []

    public init(managedObjectModel model: NSManagedObjectModel) { managedObjectModel = model }

    public func addPersistentStore(
        type: NSPersistentStore.StoreType, configuration: String? = nil, at storeURL: URL,
        options: [AnyHashable: Any]? = nil
    ) throws -> NSPersistentStore {
        guard persistentStores.isEmpty else { throw CocoaError(.fileWriteFileExists) }
        persistentStores = [NSPersistentStore(at: storeURL, configuration: configuration, options: options)]
        return persistentStores[0]
    }

    open func remove(_ store: NSPersistentStore) throws { persistentStores.removeAll { $0 === store } }
    open func metadata(for store: NSPersistentStore) -> [String: Any] { store.metadata }
    open func setMetadata(_ metadata: [String: Any]?, for store: NSPersistentStore) { store.metadata = metadata ?? [:] }
}

open class NSPersistentStoreRequest: NSObject {}
open class NSPersistentStoreResult: NSObject {}

public final class NSPersistentHistoryChangeRequest: NSPersistentStoreRequest {
    public class func deleteHistory(before date: Date) -> NSPersistentHistoryChangeRequest {
        NSPersistentHistoryChangeRequest()
    }
}

open class NSEntityMapping: NSObject {
    open var name: String = "Mapping"
}

open class NSMigrationManager: NSObject {
    public let destinationContext: NSManagedObjectContext
    fileprivate var associated: [NSManagedObject: NSManagedObject] = [:]

    public init(standInFor destination: NSManagedObjectContext) { destinationContext = destination }

    open func destinationInstances(forEntityMappingName mappingName: String, sourceInstances: [NSManagedObject]?)
        -> [NSManagedObject]
    {
        sourceInstances?.compactMap { associated[$0] } ?? []
    }
}

open class NSEntityMigrationPolicy: NSObject {
    /// It copies the attributes that have the same name and type.
    open func createDestinationInstances(
        forSource sInstance: NSManagedObject, in mapping: NSEntityMapping, manager: NSMigrationManager
    ) throws {
        let object = manager.destinationContext.insert(sInstance.entity.name ?? "")
        for (name, attribute) in object.entity.attributesByName
        where sInstance.entity.attributesByName[name]?.attributeType == attribute.attributeType {
            object.setValue(sInstance.value(forKey: name), forKey: name)
        }
        manager.associated[sInstance] = object
    }

    open func endInstanceCreation(forMapping mapping: NSEntityMapping, manager: NSMigrationManager) throws {}
}
