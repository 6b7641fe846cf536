public protocol NSFetchRequestResult: AnyObject {}
extension NSDictionary: NSFetchRequestResult {}

public final class NSManagedObjectID: NSObject, NSFetchRequestResult {
    let number: Int

    init(_ number: Int) { self.number = number }
}

open class NSManagedObject: NSObject, NSFetchRequestResult {
    public let entity: NSEntityDescription
    public let objectID: NSManagedObjectID
    open fileprivate(set) weak var managedObjectContext: NSManagedObjectContext?
    open fileprivate(set) var isInserted = false
    open fileprivate(set) var isDeleted = false
    fileprivate var isUpdated = false
    fileprivate var values: [String: Any] = [:]

    fileprivate init(_ entity: NSEntityDescription, _ number: Int) {
        self.entity = entity
        objectID = NSManagedObjectID(number)
    }

    /// A key or a type that the entity lacks raises an exception in the real one, and ends the program here.
    open func value(forKey key: String) -> Any? {
        precondition(entity.attributesByName[key] != nil, "not key value coding-compliant")
        return values[key]
    }

    open func setValue(_ value: Any?, forKey key: String) {
        let types: [NSAttributeType?: Any.Type] = [
            .integer32AttributeType: Int32.self, .integer64AttributeType: Int64.self, .stringAttributeType: String.self,
            .binaryDataAttributeType: Data.self, .UUIDAttributeType: UUID.self,
        ]
        let wanted = types[entity.attributesByName[key]?.attributeType]
        precondition(
            wanted != nil && value.map { type(of: $0) == wanted } != false, "unacceptable type of value for \(key)")
        values[key] = value
        isUpdated = !isInserted
    }
}

public struct NSFetchRequestResultType: Equatable, Sendable {
    let name: String

    public static let managedObjectResultType = Self(name: "object")
    public static let managedObjectIDResultType = Self(name: "id")
    public static let dictionaryResultType = Self(name: "dictionary")
}

open class NSFetchRequest<ResultType: NSFetchRequestResult>: NSPersistentStoreRequest {
    let entityName: String
    open var predicate: NSPredicate?
    open var sortDescriptors: [NSSortDescriptor]?
    open var fetchLimit = 0
    open var fetchOffset = 0
    open var includesPendingChanges = true
    open var returnsObjectsAsFaults = true
    open var resultType = NSFetchRequestResultType.managedObjectResultType
    open var propertiesToFetch: [Any]?

    public init(entityName: String) { self.entityName = entityName }
}

public enum NSManagedObjectContextConcurrencyType: UInt {
    case privateQueueConcurrencyType = 1, mainQueueConcurrencyType
}

open class NSManagedObjectContext: NSObject {
    open var persistentStoreCoordinator: NSPersistentStoreCoordinator?
    /// Only kept: a child here still reads and saves by itself.
    open var parent: NSManagedObjectContext?
    private var registered: [Int: NSManagedObject] = [:]

    public init(concurrencyType ct: NSManagedObjectContextConcurrencyType) {}

    open var insertedObjects: Set<NSManagedObject> { Set(registered.values.filter { $0.isInserted && !$0.isDeleted }) }
    open var updatedObjects: Set<NSManagedObject> { Set(registered.values.filter { $0.isUpdated && !$0.isDeleted }) }
    open var deletedObjects: Set<NSManagedObject> { Set(registered.values.filter(\.isDeleted)) }
    open var hasChanges: Bool { !insertedObjects.union(updatedObjects).union(deletedObjects).isEmpty }

    private var store: NSPersistentStore {
        guard let store = persistentStoreCoordinator?.persistentStores.first else {
            fatalError("the coordinator has no store")
        }
        return store
    }

    /// Its block is Sendable in the newest SDK.
    public func performAndWait<T>(_ block: @Sendable () throws -> T) rethrows -> T { try block() }

    open func delete(_ object: NSManagedObject) { object.isDeleted = true }
    open func rollback() { forgetAll() }
    open func reset() { forgetAll() }

    open func save() throws {
        let file = store.file
        for (number, object) in registered where object.isInserted || object.isUpdated || object.isDeleted {
            let places =
                ["WAL", "free pages"]
                + (store.options?[NSPersistentHistoryTrackingKey] as? Bool == true ? ["history"] : [])
            for place in places {
                file.leftovers[place, default: []] += Array(file.rows[number]?.values.values ?? [:].values)
            }
            file.rows[number] = object.isDeleted ? nil : (object.entity.name ?? "", object.values)
            if object.isDeleted {
                registered[number] = nil
                object.managedObjectContext = nil
            }
            object.isInserted = false
            object.isUpdated = false
            object.isDeleted = false
        }
        file.metadata = store.metadata
    }

    open func execute(_ request: NSPersistentStoreRequest) throws -> NSPersistentStoreResult {
        guard store.options?[NSPersistentHistoryTrackingKey] as? Bool == true else {
            throw CocoaError(.featureUnsupported)
        }
        store.file.leftovers["history"] = nil
        return NSPersistentStoreResult()
    }

    open func existingObject(with objectID: NSManagedObjectID) throws -> NSManagedObject {
        if let object = registered[objectID.number] { return object }
        guard let row = store.file.rows[objectID.number] else { throw CocoaError(.fileNoSuchFile) }
        let object = register(row.entity, objectID.number)
        object.values = row.values
        return object
    }

    /// The limit applies to what is saved, and unsaved changes are merged in afterwards, which is the awkward reading.
    public func fetch<T>(_ request: NSFetchRequest<T>) throws -> [T] {
        typealias Row = (number: Int, values: [String: Any])
        func chosen(_ rows: [Row]) throws -> [Row] {
            try rows.filter { row in
                let object = try existingObject(with: NSManagedObjectID(row.number))
                return request.predicate?.test { $0 == "self" ? object : row.values[$0] } != false
            }.sorted { left, right in
                for rule in request.sortDescriptors ?? [] {
                    guard case let result = order(left.values[rule.key ?? ""], right.values[rule.key ?? ""]),
                        result != .orderedSame
                    else { continue }
                    return (result == .orderedAscending) == rule.ascending
                }
                return left.number < right.number
            }
        }
        let saved = try chosen(
            store.file.rows.filter { $0.value.entity == request.entityName }.map { ($0.key, $0.value.values) })
        var rows = Array(
            saved.dropFirst(request.fetchOffset).prefix(request.fetchLimit > 0 ? request.fetchLimit : .max))
        if request.includesPendingChanges, request.resultType != .dictionaryResultType {
            let changed = insertedObjects.union(updatedObjects).filter { $0.entity.name == request.entityName }
            let stale = Set(changed.union(deletedObjects).map(\.objectID.number))
            rows = try chosen(
                rows.filter { !stale.contains($0.number) } + changed.map { ($0.objectID.number, $0.values) })
        }
        return try rows.compactMap { row in
            let object = try existingObject(with: NSManagedObjectID(row.number))
            let wanted = row.values.filter { (request.propertiesToFetch as? [String] ?? []).contains($0.key) }
            let result: AnyObject =
                request.resultType == .dictionaryResultType
                ? NSDictionary(dictionary: wanted)
                : request.resultType == .managedObjectIDResultType ? object.objectID : object
            return result as? T
        }
    }

    func insert(_ entityName: String) -> NSManagedObject {
        store.file.lastNumber += 1
        let object = register(entityName, store.file.lastNumber)
        object.isInserted = true
        object.values = object.entity.attributesByName.compactMapValues(\.defaultValue)
        return object
    }

    private func register(_ entityName: String, _ number: Int) -> NSManagedObject {
        guard let entity = NSEntityDescription.entity(forEntityName: entityName, in: self) else {
            fatalError("no such entity")
        }
        let object = NSManagedObject(entity, number)
        object.managedObjectContext = self
        registered[number] = object
        return object
    }

    private func forgetAll() {
        for object in registered.values { object.managedObjectContext = nil }
        registered = [:]
    }
}
