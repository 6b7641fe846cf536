import AtRestCore
import Foundation

extension DatabaseFolder {
    /// Makes the folder if there is none, and routes it. If this throws, no database there opens in the clear.
    ///
    /// `prepare` runs once the route is proved, and before any database opens. Without `vaultID`, the process keeps the route.
    package func register(vaultID: Data?, prepare: () throws -> Void) throws -> FolderRoute {
        try Routes.reserve(path)
        try requireNoOtherOwner(vaultID: vaultID)
        try keys.supervisor?.admit()
        try Folders.make(path)
        try proveRoute()
        try prepare()
        let route = try FolderRoute(to: self, vaultID: vaultID)
        Routes.add(route, keeping: vaultID == nil)
        return route
    }

    /// Decrypts all of the folder's databases, calls `finish`, and then ends its routes.
    package func unregister(vaultID: Data?, job: Job, finish: () throws -> Void) throws {
        try requireNoOtherOwner(vaultID: vaultID)
        guard try !Routes.isInRegisteredFolder(path) else {
            throw AtRestError(
                .invalidArgument, "\(quoted(path)) is inside an encrypted folder", hint: "decrypt that one")
        }
        let routes = Routes.routes(of: path)
        for route in routes { route.pause(true) }
        defer { for route in routes { route.pause(false) } }
        guard !routes.contains(where: { SideFileOwners.hasOpenFile(under: $0.keys) }) else {
            throw AtRestError(.busy, "a database in \(quoted(path)) is open", hint: "close every connection to it")
        }
        try decryptAll(job: job)
        try finish()
        Routes.close(path, forgetting: true)
    }

    /// Opens a scratch database in the folder as any library would, and throws unless that comes out encrypted.
    func proveRoute() throws {
        // Under a key of its own, which costs no stretching.
        let scratch = try DatabaseFolder(atRealPath: path, key: .raw(.random()), options: DatabaseOptions())
        let route = try FolderRoute(to: scratch, vaultID: nil)
        try DatabaseDraft.with(beside: FilePaths.joining(path, "proof")) { draft in
            try Routes.proving(route, for: FilePaths.components(of: draft.path).last ?? "") {
                do {
                    try Connection.throughDefaultVFS(to: draft.path).execute(
                        "PRAGMA synchronous = OFF; CREATE TABLE proof(x)")
                } catch let error as AtRestError {
                    guard route.hasBeenUsed else { throw routeIsTaken }
                    // What is there must still be readable on a disk that is full or read-only.
                    let cause = error.underlyingError as? SQLiteError
                    if cause?.mayBeDiskFull == true || cause?.isRefusalToWrite == true { return }
                    throw error
                }
                guard try FoundDatabase(at: draft.path, named: "")?.isEncrypted == true else { throw routeIsTaken }
            }
        }
    }

    private var routeIsTaken: AtRestError {
        AtRestError(
            .unsupported,
            "SQLite's default VFS is now \(quoted(DefaultVFS.currentName)), so the databases in \(quoted(path)) would not be encrypted",
            hint: "let the other library register its VFS before the first call of encryptDatabases(in:)")
    }

    private func requireNoOtherOwner(vaultID: Data?) throws {
        guard Routes.routes(of: path).contains(where: { $0.vaultID != vaultID }) else { return }
        throw AtRestError(.alreadyExists, "\(quoted(path)) is already registered under other keys")
    }
}

extension FolderRoute {
    /// Encrypts the plain databases that were there before it.
    package func takeOver(job: Job) throws -> EncryptedFolder {
        try folder.encryptAll(job: job)
        return EncryptedFolder(route: self)
    }
}
