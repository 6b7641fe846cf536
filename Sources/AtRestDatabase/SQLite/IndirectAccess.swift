internal import AtRestCSQLite
import AtRestCore

/// Something that a statement would do by way of a view or a trigger.
package struct IndirectAccess {
    package enum Action { case read, update, insert }

    package let action: Action
    package let table: String
    /// Nil for an insert.
    package let column: String?
    /// The view or trigger.
    package let actor: String
}

extension Connection {
    /// As SQLite itself resolves the names. The statement is only compiled.
    func indirectAccesses(by sql: String) throws -> [IndirectAccess] {
        let found = Locked<[IndirectAccess]>([])
        sqlite3_set_authorizer(
            handle,
            { found, code, table, column, _, actor in
                let actions: [Int32: IndirectAccess.Action] = [
                    SQLITE_READ: .read, SQLITE_UPDATE: .update, SQLITE_INSERT: .insert,
                ]
                guard let action = actions[code], let found, let table, let actor else { return SQLITE_OK }
                let access = IndirectAccess(
                    action: action, table: String(cString: table), column: column.map(String.init(cString:)),
                    actor: String(cString: actor))
                Unmanaged<Locked<[IndirectAccess]>>.fromOpaque(found).takeUnretainedValue().withValue {
                    $0.append(access)
                }
                return SQLITE_OK
            }, Unmanaged.passUnretained(found).toOpaque())
        defer { sqlite3_set_authorizer(handle, nil, nil) }
        _ = try prepare(sql)
        return found.withValue { $0 }
    }
}
