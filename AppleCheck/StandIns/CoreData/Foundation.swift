// A stand-in for the parts of Apple's Foundation that need Objective-C. Declarations: developer.apple.com/documentation/
// foundation/ nspredicate, nscompoundpredicate, nssortdescriptor and valuetransformer.
@_exported import Foundation

/// What a predicate looks at: an attribute by name, or the object itself.
typealias Lookup = (String) -> Any?

func order(_ left: Any?, _ right: Any?) -> ComparisonResult {
    func key(_ value: Any?) -> (Int, Int64, String) {
        guard let value else { return (0, 0, "") }
        if let number = value as? any BinaryInteger { return (1, Int64(number), "") }
        if let object = value as? NSManagedObject { return (3, Int64(object.objectID.number), "") }
        return (2, 0, (value as? UUID)?.uuidString ?? "\(value)")
    }
    return key(left) < key(right) ? .orderedAscending : key(left) == key(right) ? .orderedSame : .orderedDescending
}

open class NSPredicate: NSObject {
    let test: (Lookup) -> Bool

    init(test: @escaping (Lookup) -> Bool) { self.test = test }
    public init(value: Bool) { test = { _ in value } }

    /// It knows comparisons joined by AND. Like the real one, it ends the program at anything that it cannot parse.
    public init(format predicateFormat: String, argumentArray arguments: [Any]?) {
        var rest = (arguments ?? [])[...]
        let tests: [(Lookup) -> Bool] = predicateFormat.components(separatedBy: " AND ").map { clause in
            let words = clause.components(separatedBy: " ")
            let key = words[0] == "%K" ? "\(rest.removeFirst())" : words[0]
            let wanted = words[2] == "%@" ? rest.removeFirst() : nil
            switch words[1] {
            case "IN": return { lookup in (wanted as? [Any] ?? []).contains { order($0, lookup(key)) == .orderedSame } }
            case "==": return { order($0(key), wanted) == .orderedSame }
            case "!=": return { order($0(key), wanted) != .orderedSame }
            case ">=": return { $0(key) != nil && order($0(key), wanted) != .orderedAscending }
            case "<=": return { $0(key) != nil && order($0(key), wanted) != .orderedDescending }
            default: fatalError("unable to parse the format")
            }
        }
        test = { lookup in tests.allSatisfy { $0(lookup) } }
    }
}

open class NSCompoundPredicate: NSPredicate {
    public init(andPredicateWithSubpredicates parts: [NSPredicate]) {
        super.init { lookup in parts.allSatisfy { $0.test(lookup) } }
    }

    public init(orPredicateWithSubpredicates parts: [NSPredicate]) {
        super.init { lookup in parts.contains { $0.test(lookup) } }
    }
}

open class NSSortDescriptor: NSObject {
    public let key: String?
    public let ascending: Bool

    public init(key: String?, ascending: Bool) {
        self.key = key
        self.ascending = ascending
    }
}

public struct NSValueTransformerName: Hashable, Sendable {
    let name: String

    public init(_ name: String) { self.name = name }
}

open class ValueTransformer: NSObject {
    private static let lock = NSLock()
    private nonisolated(unsafe) static var registry: [NSValueTransformerName: ValueTransformer] = [:]

    open class func setValueTransformer(_ transformer: ValueTransformer?, forName name: NSValueTransformerName) {
        lock.withLock { registry[name] = transformer }
    }
    open class func transformedValueClass() -> AnyClass { NSObject.self }
    open class func allowsReverseTransformation() -> Bool { false }
    open func transformedValue(_ value: Any?) -> Any? { value }
    open func reverseTransformedValue(_ value: Any?) -> Any? { value }

    public static func standIn(forName name: NSValueTransformerName) -> ValueTransformer? {
        lock.withLock { registry[name] }
    }
}
