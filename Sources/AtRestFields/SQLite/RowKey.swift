import AtRestCore
import AtRestDatabase

/// Columns that single out a row, compared as their unique index compares them.
struct RowKey {
    let columns: [(name: String, collation: String)]

    var names: [String] { columns.map(\.name) }
    var count: Int { columns.count }
    let list: String
    let terms: [String]

    init(_ columns: [(name: String, collation: String)]) {
        self.columns = columns
        list = columns.map { sqlIdentifier($0.name) }.joined(separator: ", ")
        terms = columns.map { "\(sqlIdentifier($0.name)) COLLATE \(sqlIdentifier($0.collation))" }
    }

    /// The key columns of an index. Nil when one is an expression.
    init?(ofIndex name: String, in sql: SQLTransaction) throws {
        let rows = Array(try sql.rows("SELECT name, coll FROM pragma_index_xinfo(?) WHERE key ORDER BY seqno", [name]))
        guard !rows.contains(where: { $0.values[0] == .null }) else { return nil }
        self.init(try rows.map { (try $0.value(at: 0), try $0.value(at: 1)) })
    }

    func isNull(in table: TableSchema) -> AtRestError {
        AtRestError(
            .invalidArgument,
            "a row of \(quoted(table.name)) has NULL for its id, \(names.map(quoted).joined(separator: ", "))")
    }

    /// SQL that is true of the row whose key is in the parameters from `first` on.
    func equals(from first: Int) -> String {
        terms.enumerated().map { index, term in "\(term) = ?\(first + index)" }.joined(separator: " AND ")
    }

    /// SQL that is true of the rows after that one.
    func follows(from first: Int) -> String {
        let parameters = (first..<first + count).map { "?\($0)" }
        return "(\(terms.joined(separator: ", "))) > (\(parameters.joined(separator: ", ")))"
    }

    func order(descending: Bool = false) -> String {
        terms.map { $0 + (descending ? " DESC" : "") }.joined(separator: ", ")
    }
}
