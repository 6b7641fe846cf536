#if APPLE
import AtRest
import CoreData

/// An attribute's ranks, for one search or one insert.
///
/// Core Data does not say how a limit and unsaved changes combine. So the store is asked for what is saved, and the
/// context's changes are laid over that here.
final class AttributeRanks<Value: Codable>: RankStore {
    private let attribute: EncryptedAttribute<Value>
    private let rankName: String
    private let context: NSManagedObjectContext
    /// The objects whose saved ranks no longer count.
    private var changedIDs: Set<UUID> = []
    private var unsaved: [Int64: NSManagedObject] = [:]

    init(
        _ attribute: EncryptedAttribute<Value>, rankName: String, in context: NSManagedObjectContext,
        leavingOut placed: NSManagedObject?
    ) {
        self.attribute = attribute
        self.rankName = rankName
        self.context = context
        guard let entity = NSEntityDescription.entity(forEntityName: attribute.entity, in: context) else { return }
        var changed = context.insertedObjects.union(context.updatedObjects).union(context.deletedObjects)
        if let placed { changed.insert(placed) }
        for object in changed where object.entity.isKindOf(entity: entity) {
            note(object, counts: object !== placed && !object.isDeleted)
        }
    }

    func ranks(in range: ClosedRange<Int64>, descending: Bool, limit: Int) throws -> [Int64] {
        let request = NSFetchRequest<NSDictionary>(entityName: attribute.entity)
        request.resultType = .dictionaryResultType
        request.includesPendingChanges = false
        request.propertiesToFetch = [rankName, attribute.idAttribute]
        request.predicate = attribute.ranked(range, rankName)
        request.sortDescriptors = [NSSortDescriptor(key: rankName, ascending: !descending)]
        request.fetchLimit = min(limit, Int(Int32.max) - changedIDs.count) + changedIDs.count
        let unchanged = try context.fetch(request).filter { !hasChanged(id: $0[attribute.idAttribute]) }
        var ranks = unchanged.compactMap { $0[rankName] as? Int64 }
        ranks += unsaved.keys.filter(range.contains)
        ranks.sort()
        if descending { ranks.reverse() }
        return Array(ranks.prefix(limit))
    }

    func value(atRank rank: Int64) throws -> (ciphertext: Data, row: any RowIdentifier) {
        let (ciphertext, row) = try attribute.stored(in: object(atRank: rank))
        return (ciphertext ?? Data(), row ?? UUID())
    }

    func changeRank(_ rank: Int64, to newRank: Int64) throws {
        let object = try object(atRank: rank)
        object.setValue(newRank, forKey: rankName)
        unsaved[rank] = nil
        note(object, counts: true)
    }

    private func hasChanged(id: Any?) -> Bool {
        guard let id = id as? UUID else { return false }
        return changedIDs.contains(id)
    }

    private func note(_ object: NSManagedObject, counts: Bool) {
        if !object.isInserted, let id = object.value(forKey: attribute.idAttribute) as? UUID { changedIDs.insert(id) }
        if counts, object.value(forKey: attribute.name) != nil, let rank = object.value(forKey: rankName) as? Int64 {
            unsaved[rank] = object
        }
    }

    private func object(atRank rank: Int64) throws -> NSManagedObject {
        if let object = unsaved[rank] { return object }
        let request = NSFetchRequest<NSManagedObject>(entityName: attribute.entity)
        request.predicate = attribute.ranked(rank...rank, rankName)
        request.includesPendingChanges = false
        let saved = try context.fetch(request)
        guard let object = saved.first(where: { !hasChanged(id: $0.value(forKey: attribute.idAttribute)) }) else {
            throw AtRestError(.busy, "another context has changed the ranks of \(quoted(attribute.field.name))")
        }
        return object
    }
}
#endif
