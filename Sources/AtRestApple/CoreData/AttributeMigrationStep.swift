#if APPLE
import AtRest
import CoreData

/// One change to an encrypted attribute, for ``CoreDataMigration`` or ``EncryptingMigrationPolicy``.
public struct AttributeMigrationStep: @unchecked Sendable {
    // Unchecked because the closures capture only an attribute, which is Sendable, and its value's type.
    let record: StepRecord
    let entity: String
    let keys: FieldKeys
    /// The attribute that is not nil in the objects that the step is for.
    let source: String
    /// The encrypted attribute.
    let target: String
    /// Whether the step sets that to nil.
    let emptiesSource: Bool
    /// The app's own hash and order attributes, which it sets to nil.
    let cleared: [String]
    let convert: (_ value: Any, _ object: NSManagedObject) throws -> Void
    let finish: (NSManagedObjectContext) throws -> Void
    let fieldName: String
    let rankSignature: () throws -> String?
    /// The attributes that the field itself needs.
    let reserved: [String?]

    /// Encrypts the values of a plaintext attribute, and builds the tokens and ranks. It fills in missing UUIDs.
    public static func encrypt<Value>(_ plaintext: String, into attribute: EncryptedAttribute<Value>)
        -> AttributeMigrationStep
    {
        AttributeMigrationStep(.encrypt, attribute, source: plaintext, emptiesSource: true) { value, object in
            try attribute.requireApart(from: plaintext, holding: value)
            let sealed = try attribute.field.seal(attribute.field.cast(value), row: attribute.assignedID(of: object))
            attribute.write(sealed, to: object)
        }
    }

    /// Encrypts an attribute, of text or data, that the app has encrypted in some way of its own.
    ///
    /// It clears the old hash and order `attributes`, which must be optional.
    public static func encrypt<Value>(
        _ old: String, into attribute: EncryptedAttribute<Value>, from source: FieldImport<Value>,
        clearing attributes: [String] = []
    ) -> AttributeMigrationStep {
        AttributeMigrationStep(.encrypt, attribute, source: old, emptiesSource: true, cleared: attributes) {
            value, object in
            try attribute.requireApart(from: old, holding: value)
            guard let stored = value as? Data ?? (value as? String).map({ Data($0.utf8) }) else {
                throw AtRestError(.invalidArgument, "the attribute \(quoted(old)) holds neither text nor data")
            }
            let decoded = try source.decode(stored)
            let row = try attribute.assignedID(of: object)
            attribute.write(try attribute.field.seal(decoded, row: row), to: object)
            // Before the save, which takes the old value away.
            _ = try attribute.value(of: object)
        }
    }

    /// Seals each value again: after the vault was rotated, or the field's tokens, order or padding have changed.
    public static func reseal<Value>(_ attribute: EncryptedAttribute<Value>) -> AttributeMigrationStep {
        AttributeMigrationStep(.reindex, attribute, source: attribute.name, emptiesSource: false) { _, object in
            try attribute.check(object.entity)
            let (ciphertext, row) = try attribute.stored(in: object)
            attribute.write(try attribute.field.reseal(ciphertext, row: row), to: object)
        }
    }

    /// Puts the values back in a plaintext attribute, and clears the ciphertext, tokens and rank.
    public static func decrypt<Value>(_ attribute: EncryptedAttribute<Value>, into plaintext: String)
        -> AttributeMigrationStep
    {
        AttributeMigrationStep(.decrypt, attribute, source: attribute.name, emptiesSource: true) { _, object in
            guard object.entity.attributesByName[plaintext] != nil else {
                throw missing(plaintext, in: attribute.entity)
            }
            object.setValue(attribute.field.asObject(try attribute.value(of: object)), forKey: plaintext)
            attribute.write(.null, to: object)
            if let rankName = attribute.rankName { object.setValue(nil, forKey: rankName) }
        }
    }

    func requireClearable(where isThere: (String) -> Bool) throws {
        if let name = ([source] + cleared).first(where: { !isThere($0) }) { throw Self.missing(name, in: entity) }
        if let name = cleared.first(where: reserved.contains) {
            throw AtRestError(
                .invalidArgument, "the attribute \(quoted(name)) is the field's own, so it cannot be cleared")
        }
    }

    /// Those of the step's old attributes that `object` has.
    func emptyOldAttributes(of object: NSManagedObject) {
        var names = cleared
        if emptiesSource, source != target { names.append(source) }
        for name in names where object.entity.attributesByName[name] != nil {
            object.setValue(nil, forKey: name)
        }
    }

    static func missing(_ attribute: String, in entity: String) -> AtRestError {
        AtRestError(.invalidArgument, "the entity \(quoted(entity)) needs an optional attribute \(quoted(attribute))")
    }
}

extension AttributeMigrationStep {
    fileprivate init<Value>(
        _ kind: StepRecord.Kind, _ attribute: EncryptedAttribute<Value>, source: String, emptiesSource: Bool,
        cleared: [String] = [],
        convert: @escaping (Any, NSManagedObject) throws -> Void
    ) {
        self.init(
            record: StepRecord(
                kind, field: attribute.field.name, spec: kind == .decrypt ? nil : attribute.field.core.spec),
            entity: attribute.entity, keys: attribute.field.core.keys, source: source, target: attribute.name,
            emptiesSource: emptiesSource, cleared: cleared, convert: convert,
            finish: { context in
                try attribute.requireNoDuplicates(in: context)
                try attribute.buildRanks(in: context)
            }, fieldName: attribute.field.name,
            rankSignature: { attribute.rankName == nil ? nil : try attribute.field.rankSignature },
            reserved: [
                attribute.name, attribute.idAttribute, attribute.exactName, attribute.prefixName, attribute.rankName,
            ])
    }
}

extension EncryptedAttribute {
    /// It holds all the objects that have a value in memory, and does not save.
    func buildRanks(in context: NSManagedObjectContext) throws {
        guard let rankName else { return }
        let all = try allWithValues(in: context)
        // A default of 0 would sort the objects that have no value among the rest.
        let empty = NSFetchRequest<NSManagedObject>(entityName: entity)
        empty.predicate = NSPredicate(format: "%K == nil AND %K != nil", argumentArray: [name, rankName])
        for object in try context.fetch(empty) { object.setValue(nil, forKey: rankName) }
        let ranks = try field.ranks(forAll: all.map(stored(in:)).map { ($0.ciphertext, $0.row ?? UUID()) })
        for (object, rank) in zip(all, ranks) { object.setValue(rank, forKey: rankName) }
    }

    /// A rerun could not tell its own ciphertext from data that is still to be encrypted.
    fileprivate func requireApart(from source: String, holding value: Any) throws {
        guard source == name, value is Data else { return }
        throw AtRestError(.invalidArgument, "the ciphertext needs another attribute than \(quoted(source))")
    }

    fileprivate func requireNoDuplicates(in context: NSManagedObjectContext) throws {
        guard field.core.spec.options.isUnique, let exactName else { return }
        let byToken = Dictionary(grouping: try allWithValues(in: context)) { $0.value(forKey: exactName) as? Int32 }
        for group in byToken.values where group.count > 1 {
            for object in group {
                let equal = try field.query(equalTo: value(of: object)).filter(group, stored: stored(in:))
                guard equal.count > 1 else { continue }
                throw AtRestError(
                    .constraintViolated, "\(quoted(field.name)) must be unique, and two objects have the same value")
            }
        }
    }

    private func allWithValues(in context: NSManagedObjectContext) throws -> [NSManagedObject] {
        try check(NSEntityDescription.entity(forEntityName: entity, in: context))
        let request = NSFetchRequest<NSManagedObject>(entityName: entity)
        request.predicate = NSPredicate(format: "%K != nil", argumentArray: [name])
        request.returnsObjectsAsFaults = false
        return try context.fetch(request)
    }
}
#endif
