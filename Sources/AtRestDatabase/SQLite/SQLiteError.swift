internal import AtRestCSQLite
import AtRestCore
import Foundation

/// SQLite's own code, as the `underlyingError` of an `AtRestError`.
public struct SQLiteError: Error, Hashable, Sendable {
    /// The extended result code (sqlite.org/rescode.html).
    public let code: Int32
    /// Why the system refused SQLite, when that is known.
    package var systemError: POSIXErrorCode?

    var isRefusalToWrite: Bool {
        [SQLITE_CANTOPEN, SQLITE_READONLY].contains(code & 0xFF) && systemError != .EMFILE && systemError != .ENFILE
    }

    /// Whether the disk, or the user's quota, is known to be full.
    package var isDiskFull: Bool { code == SQLITE_FULL || systemError == .ENOSPC || systemError == .EDQUOT }

    /// SQLite does not always say why it could not create or write a journal.
    package var mayBeDiskFull: Bool { isDiskFull || code == SQLITE_CANTOPEN || code == Self.writeFailed }

    static func check(_ code: Int32) throws {
        if code != SQLITE_OK { throw failure(code) }
    }

    /// For a call on a file, which has no connection to word it.
    static func failure(_ code: Int32) -> AtRestError {
        SQLiteError(code: code).explained(by: String(cString: sqlite3_errstr(code)), in: "a database file")
    }

    /// `message` is SQLite's, and `name` the database's. A sandbox answers as a locked device does.
    func explained(by message: String, in name: String, isOutsideSandbox: Bool = false) -> AtRestError {
        // Apple's SQLite has codes of its own for a protected file. An authorizer's refusal has other words.
        if SystemCalls.deniesWhileLocked, !isOutsideSandbox,
            systemError == .EPERM || code == Self.accessDenied
                || (code == SQLITE_AUTH && message == String(cString: sqlite3_errstr(code)))
        {
            return AtRestError(.keyUnavailable, "cannot use \(name) while the device is locked", underlyingError: self)
        }
        // An error in the syntax of SQL, a JSON path or a full-text query quotes the text near it, which could be a value.
        let leads =
            "JSON path error near|JSON path:|fts5: syntax error near|MATCH expression:|special query:|integer, got"
        let value = #"(?s)(\"[xX]?'|(?<=(?:\#(leads)) )).*"#
        let text =
            message.range(of: value, options: .regularExpression)
            .map { message[..<$0.lowerBound] + "a quoted value" } ?? message
        let isAboutSQL = ![.busy, .damaged, .io].contains(kind)
        let error = AtRestError(
            kind, (isAboutSQL ? "" : "cannot use \(name): ") + text.escapingControls,
            hint: text.hasPrefix("no such collation") ? "an app registers its own in DatabaseOptions.configure" : nil,
            underlyingError: self)
        if code == Self.readFailed { return error.because(.unreadable) }
        if code & 0xFF == SQLITE_CORRUPT { return error.because(.inconsistent) }
        return Self.failuresAroundCommit.contains(code) ? error.afterPossibleEffect : error
    }

    private var kind: AtRestError.Code {
        switch code & 0xFF {
        case SQLITE_BUSY, SQLITE_LOCKED, SQLITE_PROTOCOL: .busy
        case SQLITE_CORRUPT, SQLITE_NOTADB: .damaged
        case SQLITE_INTERRUPT: .cancelled
        case SQLITE_TOOBIG: .limitExceeded
        case SQLITE_CONSTRAINT: .constraintViolated
        case SQLITE_ERROR, SQLITE_MISMATCH, SQLITE_RANGE, SQLITE_MISUSE, SQLITE_AUTH, SQLITE_ABORT: .invalidArgument
        default: .io
        }
    }
}

extension SQLiteError {
    // Swift does not import macros that are built from other macros.
    static let readFailed: Int32 = SQLITE_IOERR | 1 << 8
    static let shortRead: Int32 = SQLITE_IOERR | 2 << 8
    static let writeFailed: Int32 = SQLITE_IOERR | 3 << 8
    static let syncFailed: Int32 = SQLITE_IOERR | 4 << 8
    static let folderSyncFailed: Int32 = SQLITE_IOERR | 5 << 8
    static let truncateFailed: Int32 = SQLITE_IOERR | 6 << 8
    static let unlockFailed: Int32 = SQLITE_IOERR | 8 << 8
    static let downgradeFailed: Int32 = SQLITE_IOERR | 9 << 8
    static let deleteFailed: Int32 = SQLITE_IOERR | 10 << 8
    static let accessDenied: Int32 = SQLITE_IOERR | 28 << 8
    static let badData: Int32 = SQLITE_IOERR | 32 << 8
    /// A read that failed with EIO. SQLite goes on to call it corruption, although the next read may well succeed.
    static let deviceFailed: Int32 = SQLITE_IOERR | 33 << 8

    /// The calls that make a commit, or follow it. SQLite does not say on which side of that point one failed.
    private static let failuresAroundCommit: Set<Int32> = [
        syncFailed, folderSyncFailed, truncateFailed, unlockFailed, downgradeFailed, deleteFailed,
    ]
}
