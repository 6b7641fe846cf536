import AtRestCore
import Foundation

extension DatabaseFolder {
    /// From now on, no database in the folder opens in the clear. Call it before anything that can fail.
    package static func reserve(_ realPath: String) throws { try Routes.reserve(realPath) }

    /// Throws unless the folder can be routed to its keys. It makes the folder if there is none.
    package func prepareRoute(vaultID: Data?) throws {
        try requireNoOtherOwner(vaultID: vaultID)
        try keys.supervisor?.admit()
        try Folders.make(path)
        try proveRoute()
    }

    /// Routes the folder. Without `vaultID`, the process keeps the route.
    ///
    /// `isStillWanted` is asked before a database is created or converted, since another process may have decrypted the folder.
    package func addRoute(vaultID: Data?, isStillWanted: @escaping @Sendable () throws -> Bool = { true }) throws
        -> FolderRoute
    {
        let route = try FolderRoute(to: self, vaultID: vaultID, isStillWanted: isStillWanted)
        Routes.add(route, keeping: vaultID == nil)
        return route
    }

    /// Decrypts all of the folder's databases, calls `forget`, and then ends its routes.
    package func unregister(vaultID: Data?, job: Job, forget: () throws -> Void = {}) throws {
        try requireNoOtherOwner(vaultID: vaultID)
        guard try !Routes.isInRegisteredFolder(path) else { throw isInsideAnother }
        let routes = Routes.routes(around: path)
        for route in routes { route.pause(true) }
        defer { for route in routes { route.pause(false) } }
        guard !routes.contains(where: { SideFileOwners.hasOpenFile(under: $0.keys) }) else {
            throw AtRestError(.busy, "a database in \(quoted(path)) is open", hint: "close every connection to it")
        }
        try requireKeyOfEach()
        try decryptAll(job: job)
        try forget()
        // Until then, another process would have encrypted whichever one it opened.
        try decryptAll(job: Job(parent: job))
        Routes.close(path, forgetting: true)
    }

    package var isInsideAnother: AtRestError {
        AtRestError(.invalidArgument, "\(quoted(path)) is inside an encrypted folder", hint: "decrypt that one")
    }

    /// Opens a scratch database in the folder as any library would, and throws unless that comes out encrypted.
    func proveRoute() throws {
        // Under a key of its own, which costs no stretching.
        let scratch = try DatabaseFolder(atRealPath: path, key: .raw(.random()), options: DatabaseOptions())
        let route = try FolderRoute(to: scratch, vaultID: nil) { true }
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
                guard try FoundDatabase(at: draft.path)?.isEncrypted == true else { throw routeIsTaken }
            }
        }
    }

    private var routeIsTaken: AtRestError {
        AtRestError(
            .unsupported,
            "SQLite's default VFS is now \(quoted(DefaultVFS.currentName)), so the databases in \(quoted(path)) would not be encrypted",
            hint: "let the other library register its VFS before the first call of encryptDatabases(in:)")
    }

    /// Only folders of one vault can lie inside each other, so that each database has one owner.
    private func requireNoOtherOwner(vaultID: Data?) throws {
        for route in Routes.routes(around: path) {
            let isOurs = route.vaultID == vaultID && (vaultID != nil || route.path == path)
            guard !isOurs, !route.endIfVaultIsGone() else { continue }
            throw AtRestError(.alreadyExists, "\(quoted(route.path)) is already registered under other keys")
        }
    }
}

extension FolderRoute {
    /// Encrypts the plain databases that were there before it.
    package func takeOver(job: Job) throws -> EncryptedFolder {
        try folder.encryptAll(job: job)
        return EncryptedFolder(route: self)
    }
}
