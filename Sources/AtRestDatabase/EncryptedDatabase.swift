import AtRestCore
import Foundation

// Unchecked: the lock guards all state.
/// A connection to an encrypted database. Threads and tasks may share it, and take turns.
///
///     let database = try DatabaseFile(at: url, key: .raw(key)).openOrCreate()
///     try database.write { try $0.execute("INSERT INTO note(body) VALUES (?)", [text]) }
///     let notes = try database.read { try $0.all(Note.self, "SELECT * FROM note") }
public final class EncryptedDatabase: @unchecked Sendable {
    private let lock = NSRecursiveLock()
    private let supervisor: (any Supervisor)?
    private var session: Session?
    private var isInUse: Bool = false

    /// Nil once it has been closed for good.
    private var file: DatabaseFile?

    init(_ connection: Connection, to file: DatabaseFile) {
        session = Session(connection)
        supervisor = file.options.supervisor
        self.file = file
    }

    /// Runs `body` on a consistent snapshot. It cannot write.
    public func read<Result>(_ body: (SQLTransaction) throws -> Result) throws -> Result { try run(.read, body) }

    /// Reads off the cooperative pool. Cancelling the task interrupts the SQL.
    public func read<Result: Sendable>(_ body: @escaping @Sendable (SQLTransaction) throws -> Result) async throws
        -> Result
    {
        try await Job.run { try self.run(.read, job: $0, body) }
    }

    /// Runs `body` in a transaction, which is durable when this returns, and rolled back if `body` throws.
    @discardableResult
    public func write<Result>(_ body: (SQLTransaction) throws -> Result) throws -> Result { try run(.write, body) }

    /// Writes off the cooperative pool. Cancelling the task interrupts the SQL and rolls back.
    @discardableResult
    public func write<Result: Sendable>(_ body: @escaping @Sendable (SQLTransaction) throws -> Result) async throws
        -> Result
    {
        try await Job.run { try self.run(.write, job: $0, body) }
    }

    /// Runs what SQLite refuses inside a transaction: `VACUUM`, `ATTACH`, and pragmas such as `journal_mode`.
    @discardableResult
    public func withoutTransaction<Result>(_ body: (SQLTransaction) throws -> Result) throws -> Result {
        try run(.none, body)
    }

    /// Runs outside a transaction, and off the cooperative pool.
    @discardableResult
    public func withoutTransaction<Result: Sendable>(_ body: @escaping @Sendable (SQLTransaction) throws -> Result)
        async throws -> Result
    {
        try await Job.run { try self.run(.none, job: $0, body) }
    }

    /// Closes the connection now, and wipes its page keys. Releasing the last reference does the same.
    public func close() throws {
        try exclusively {
            session?.close()
            session = nil
            file = nil
        }
    }

    /// See `SQLTransaction.changeCounter`. It takes no file lock, so a change may also be one that is not yet committed.
    package func changeCounter() throws -> UInt32? {
        try supervisor?.check()
        return try exclusively { try openSession().call { try $0.changeCounter() } }
    }

    package func run<Result>(_ kind: SQLTransaction.Kind, job: Job? = nil, _ body: (SQLTransaction) throws -> Result)
        throws -> Result
    {
        // Before waiting for a turn, which a closure of the app may keep for as long as it likes.
        try supervisor?.check()
        return try exclusively {
            let session = try openSession()
            try job?.checkCancellation()
            return try SQLTransaction(kind, in: session).run(job: job, body)
        }
    }

    /// An interruption closes the connection.
    private func openSession() throws -> Session {
        if let session, !session.hasEnded { return session }
        guard let file else { throw AtRestError(.invalidArgument, "the database has been closed") }
        let reconnected = Session(try file.connect(creating: false))
        session = reconnected
        return reconnected
    }

    private func exclusively<Result>(_ body: () throws -> Result) throws -> Result {
        try lock.withLock {
            guard !isInUse else {
                throw AtRestError(
                    .invalidArgument, "the database cannot be used from inside one of its own transactions",
                    hint: "use the transaction that the closure was given")
            }
            isInUse = true
            defer { isInUse = false }
            return try body()
        }
    }
}
