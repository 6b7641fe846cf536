import AtRest
import AtRestCSQLite
import Foundation
import Testing

@Suite(.timeLimit(.minutes(2))) struct ConnectionTests {
    struct Stop: Error {}

    let scratch: Scratch
    let database: EncryptedDatabase
    let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"

    init() throws {
        scratch = try Scratch()
        database = try scratch.database().openOrCreate()
        try database.run("CREATE TABLE t(id INTEGER PRIMARY KEY, body UNIQUE)")
    }

    func count() throws -> Int? { try database.read { try $0.first(Int.self, "SELECT count(*) FROM t") } }

    @Test func valuesComeBackAsTheyWent() throws {
        let date = Date(timeIntervalSince1970: 1.5)
        let id = UUID()
        let arguments: [(any SQLValueConvertible)?] = [
            nil, Int64.min, 0.1, "a\0'); --語", "", Data([0]), Data(), true, date, id,
        ]
        let row = try #require(
            database.read { try $0.rows("SELECT ?, ?, ?, ?, ?, ?, ?, ?, ? AS day, ?", arguments).next() })
        #expect(row.values == arguments.map { $0?.sqlValue ?? .null })
        #expect(try row.value(at: 0, as: Int?.self) == nil)
        #expect(try row.value("DAY") == date)
        #expect(try row.value(at: 9) == id)
        for error in [failure { try row.value(at: 3, as: Int.self) }, failure { try row.value(at: 1, as: Int32.self) }]
        {
            #expect(error?.code == .invalidArgument)
            #expect(error?.message.contains("語") == false)
        }
        #expect(failure { try row.value(at: 10, as: Int.self) }?.code == .invalidArgument)
    }

    @Test func rowsDecode() throws {
        enum Kind: String, Decodable { case memo }
        struct Note: Decodable, Equatable {
            let id: UInt8
            let title: String?
            let kind: Kind
            let tags: [String]
            let link: URL?
            let score: Float
        }
        try database.read { transaction throws in
            let sql = "SELECT ? AS id, NULL AS title, ? AS kind, '[\"a\"]' AS tags, 2 AS SCORE"
            let note = Note(id: 7, title: nil, kind: .memo, tags: ["a"], link: nil, score: 2)
            #expect(try transaction.all(Note.self, sql, [7, "memo"]) == [note])
            #expect(failure { try transaction.all(Note.self, sql, [256, "memo"]) }?.message.contains("\"id\"") == true)
            #expect(
                failure { try transaction.all(Note.self, sql, [1, "secret"]) }?.message.contains("secret") == false)
            #expect(try transaction.all(String?.self, "VALUES ('a'), (NULL)") == ["a", nil])
            #expect(try transaction.first(Int.self, "SELECT id FROM t") == nil)
        }
    }

    @Test func transactionsCommitOrRollBackWhole() throws {
        try database.write { transaction throws in
            #expect(
                try transaction.execute(
                    "INSERT INTO t VALUES (?, 'a'); INSERT INTO t VALUES (?, 'b'), (9, 'c')", [1, 2]) == 2)
            #expect(transaction.lastInsertedRowID == 9)
        }
        #expect(throws: Stop.self) {
            try database.write {
                try $0.execute("DELETE FROM t")
                throw Stop()
            }
        }
        #expect(
            failure { try database.write { try $0.execute("INSERT INTO t(body) VALUES ('a')") } }?.code
                == .constraintViolated)
        // SQLite has rolled back by itself here, and the swallowed error must not let the next statement commit alone.
        let error = failure {
            try database.write {
                _ = try? $0.execute("INSERT OR ROLLBACK INTO t(body) VALUES ('a')")
                try $0.execute("DELETE FROM t")
            }
        }
        #expect(error?.code == .invalidArgument)
        #expect(try count() == 3)
    }

    @Test func misuseIsAnErrorAndNotAHangOrATrap() throws {
        let escaped = try database.read { $0 }
        let errors = [
            failure { try escaped.execute("SELECT 1") },
            failure { try database.read { try $0.execute("DELETE FROM t") } },
            failure { try database.read { _ in try count() } },
            failure { try database.read { try $0.rows("SELECT ?") } },
            failure { try database.read { try $0.execute("SELECT 1", [1]) } },
            failure { try database.read { try $0.rows("SELECT 1; SELECT 2") } },
            failure { try database.read { try $0.rows("SELECT 1\0; DROP TABLE t") } },
            failure { try database.read { try $0.rows("SELECT 1 2 'hunter") } },
            failure { try database.read { try $0.rows("SELECT 1 x 'hunter'") } },
            failure { try database.run("BEGIN; INSERT INTO t DEFAULT VALUES") },
            failure { try database.run("ATTACH ':memory:' AS other KEY 'hunter'") },
            failure { try database.run("PRAGMA cipher_integrity_check") },
            failure { try database.run("PRAGMA rekey = 'hunter'") },
        ]
        #expect(
            errors.allSatisfy { $0?.code == .invalidArgument && $0?.message.contains("hunter") == false }, "\(errors)")
        #expect(try count() == 0)
        try database.close()
        #expect(failure { try count() }?.code == .invalidArgument)
    }

    @Test func aFailureWhileIteratingCannotPassForTheEnd() throws {
        let sql = "SELECT abs(column1) FROM (VALUES (1), (2), (-9223372036854775808))"
        #expect(failure { try database.read { try Array($0.rows(sql)) } }?.message == "integer overflow")
        #expect(failure { try database.read { try $0.rows(sql) } }?.message == "integer overflow")
    }

    @Test func rowsNestAndOutliveTheirTransactionAndStatementsAreReused() throws {
        try database.run(fill(3))
        let sql = "SELECT id FROM t"
        #expect(
            try database.read { t in try t.rows(sql).map { _ in try t.all(Int.self, sql) } }
                == Array(repeating: [1, 2, 3], count: 3))
        #expect(try database.read { try $0.rows(sql) }.map(\.values) == [[.integer(1)], [.integer(2)], [.integer(3)]])

        let handle = Locked<UInt>(0)
        var options = DatabaseOptions()
        options.configure = { pointer in handle.withValue { $0 = UInt(bitPattern: pointer) } }
        let other = try DatabaseFile(at: scratch["db"], key: testKey, options: options).open()
        try other.read { transaction in
            for _ in 0..<50 { _ = try transaction.first(Int.self, sql) }
            let statement = sqlite3_next_stmt(OpaquePointer(bitPattern: handle.withValue { $0 }), nil)
            #expect(sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_RUN, 0) == 50)
        }
    }

    @Test func aLockedDatabaseIsBusyAfterTheTimeout() throws {
        var options = DatabaseOptions()
        options.busyTimeout = .milliseconds(20)
        let impatient = try DatabaseFile(at: scratch["db"], key: testKey, options: options).open()
        try database.write { _ in #expect(failure { try impatient.write { _ in } }?.isRetryable == true) }
        try impatient.write { _ in }
    }

    @Test func tasksAndConnectionsWaitForEachOther() async throws {
        let second = try await scratch.database().open()
        try await withThrowingTaskGroup(of: Void.self) { group in
            for number in 0..<30 {
                group.addTask {
                    try await (number % 2 == 0 ? database : second).write {
                        _ = try $0.execute(
                            "INSERT INTO t(body) VALUES (?)", [$0.first(Int.self, "SELECT count(*) FROM t")])
                    }
                }
            }
            try await group.waitForAll()
        }
        #expect(try count() == 30)
    }

    @Test func cancellingInterruptsAndRollsBack() async throws {
        let (started, signal) = AsyncStream<Void>.makeStream()
        let task = Task {
            try await database.write {
                try $0.execute("INSERT INTO t DEFAULT VALUES")
                signal.finish()
                try $0.execute(endless)
            }
        }
        for await _ in started {}
        task.cancel()
        #expect(await asyncFailure { try await task.value }?.code == .cancelled)
        #expect(try count() == 0)
    }
}
