internal import AtRestCSQLite

/// The connection that has opened a file in a registered folder by its path, and knows nothing of the encryption.
final class ForeignConnection {
    /// SQLite's own copy, whose address tells this file from the connection's others.
    private let fileName: UnsafePointer<CChar>
    private let sharesCache: Bool
    /// SQLite keeps the connection here. With a shared cache, that is whichever is using the file at the moment.
    private var slot: UnsafePointer<OpaquePointer?>?
    private var hasRequestedReserve: Bool = false

    init(fileName: UnsafePointer<CChar>, sharesCache: Bool) {
        self.fileName = fileName
        self.sharesCache = sharesCache
    }

    /// Nil when the file is only attached to it. Use it only from within one of its calls.
    var asMainDatabase: Connection? {
        guard let handle = slot?.pointee, sqlite3_db_filename(handle, "main") == fileName else { return nil }
        return Connection(borrowing: handle, named: "the database", keys: nil)
    }

    /// `argument` is that of `SQLITE_FCNTL_PDB`.
    func found(at argument: UnsafeMutableRawPointer, lease: LockLease?) {
        slot = UnsafePointer(argument.assumingMemoryBound(to: OpaquePointer?.self))
        // One that shares its cache may be closed before the file is.
        if !sharesCache, let handle = slot?.pointee { lease?.attach(handle, isOurs: false) }
    }

    /// Has SQLite leave room for the codec in a new database's pages. Call it from within SQLite, before it looks at the file.
    ///
    /// Showing it a header with that room would do too, but would fix the page size and `auto_vacuum` as well.
    func requestReserve() {
        guard !hasRequestedReserve, let handle = slot?.pointee else { return }
        var index: Int32 = 0
        while let schema = atrest_sqlite_schema_name(handle, index) {
            index += 1
            guard sqlite3_db_filename(handle, schema) == fileName else { continue }
            hasRequestedReserve = true
            var count = Int32(NativeCodec.reserve)
            sqlite3_file_control(handle, schema, SQLITE_FCNTL_RESERVE_BYTES, &count)
            return
        }
    }
}
