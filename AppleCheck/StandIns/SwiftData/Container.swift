// A stand-in. The names are from https://developer.apple.com/documentation/swiftdata/ + schema, modelconfiguration and
// modelcontainer. Its objects stay in memory, but it does open a SQLite file by its path.
import CoreData

public final class Schema {
    public final class Attribute: NSObject {
        public struct Option: Hashable, Sendable {
            let name: String

            public static let externalStorage = Option(name: "externalStorage")
            public static let spotlight = Option(name: "spotlight")
        }

        public let name: String
        public let options: [Option]

        public init(standInFor name: String, options: [Option]) {
            self.name = name
            self.options = options
        }
    }

    public final class Entity {
        public let name: String
        public var attributes: Set<Attribute> = []

        init(name: String) { self.name = name }
    }

    public let entities: [Entity]

    /// It cannot see their attributes.
    public init(_ types: [Any.Type]) { entities = types.map { Entity(name: "\($0)") } }
}

public protocol SchemaMigrationPlan {}

public struct ModelConfiguration {
    public struct CloudKitDatabase: Sendable {
        let name: String?

        public static let automatic = CloudKitDatabase(name: nil)
        public static let none = CloudKitDatabase(name: nil)
        public static func `private`(_ privateDBName: String) -> CloudKitDatabase {
            CloudKitDatabase(name: privateDBName)
        }
    }

    public let url: URL
    public let isStoredInMemoryOnly = false
    public let cloudKitContainerIdentifier: String?

    public init(_ name: String? = nil, schema: Schema? = nil, url: URL, cloudKitDatabase: CloudKitDatabase = .automatic)
    {
        self.url = url
        cloudKitContainerIdentifier = cloudKitDatabase.name
    }
}

public final class ModelContainer {
    let url: URL?

    public init(
        for givenSchema: Schema, migrationPlan: (any SchemaMigrationPlan.Type)? = nil,
        configurations: [ModelConfiguration]
    ) throws {
        url = configurations.first?.url
        for configuration in configurations { try standInCreateStore(at: configuration.url) }
    }
}

public struct FetchDescriptor<Model> {
    public init() {}
}

public final class ModelContext {
    private static let lock = NSLock()
    private nonisolated(unsafe) static var saved: [URL?: [Any]] = [:]

    private let container: ModelContainer
    private var inserted: [Any] = []

    public init(_ container: ModelContainer) { self.container = container }

    public func insert<Model>(_ model: Model) { inserted.append(model) }

    public func save() throws {
        Self.lock.withLock { Self.saved[container.url, default: []] += inserted }
        inserted = []
    }

    public func fetch<Model>(_ descriptor: FetchDescriptor<Model>) throws -> [Model] {
        Self.lock.withLock { Self.saved[container.url] ?? [] }.compactMap { $0 as? Model }
    }
}
