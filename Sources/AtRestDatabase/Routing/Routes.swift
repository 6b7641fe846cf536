import AtRestCore

/// The folders that this process has registered.
///
/// A folder stays here when its keys have gone, so that nothing is ever written there in the clear.
enum Routes {
    private struct WeakRoute {
        weak var route: FolderRoute?
    }

    private struct Entry {
        /// With no link in it.
        let path: String
        /// One for each open `Vault` that has registered it, the newest last.
        var routes: [WeakRoute] = []
        /// That of a bare key, which has no other owner.
        var kept: FolderRoute?

        var live: [FolderRoute] { routes.compactMap(\.route).filter { !$0.hasEnded } }
    }

    /// What a folder is on disk now. An entry has a second one when the folder that was registered has been moved.
    private struct Candidate {
        let folder: FileStatus
        let path: String
        let route: FolderRoute?
        /// Whether it is no longer at that path.
        let hasMoved: Bool

        /// A folder that holds this one cannot be this one, so it need not be looked at.
        func isBelow(_ place: String) -> Bool {
            !hasMoved && place != path && FilePaths.isRealPath(path, inside: place)
        }
    }

    private static let entries = Locked<[Entry]>([])
    /// By the name of a proof's scratch database.
    private static let proofs = Locked<[String: FolderRoute]>([:])

    /// From now on, no database in the folder opens until it has a route.
    static func reserve(_ path: String) throws {
        try DefaultVFS.register()
        entries.withValue { entries in
            if !entries.contains(where: { $0.path == path }) { entries.append(Entry(path: path)) }
        }
    }

    /// With `keeping`, it lasts until another one that is kept takes its place.
    static func add(_ route: FolderRoute, keeping: Bool) {
        let replaced = entries.withValue { entries in
            let old = entries.first { $0.path == route.path }
            var entry = Entry(path: route.path, kept: keeping ? route : nil)
            entry.routes = ((old?.live ?? []) + [route]).map(WeakRoute.init)
            entries.removeAll { $0.path == route.path }
            entries.append(entry)
            return old
        }
        // Its keys are released outside the lock.
        withExtendedLifetime(replaced) {}
    }

    /// Ends every route to the folder and to those below it. With `forgetting`, databases there are ordinary ones again.
    static func close(_ path: String, forgetting: Bool = false) {
        let closed = entries.withValue { entries in
            let closed = entries.filter { FilePaths.isRealPath($0.path, inside: path) }
            entries.removeAll { FilePaths.isRealPath($0.path, inside: path) }
            if !forgetting { entries += closed.map { Entry(path: $0.path) } }
            return closed
        }
        for route in closed.flatMap(\.live) { route.end() }
    }

    /// The routes to the folder, and to those above and below it.
    static func routes(around path: String) -> [FolderRoute] {
        let related = entries.withValue { $0 }.filter { entry in
            FilePaths.isRealPath(entry.path, inside: path) || FilePaths.isRealPath(path, inside: entry.path)
        }
        return related.flatMap(\.live)
    }

    /// While `body` runs, the file of that name in any registered folder takes `route`.
    static func proving(_ route: FolderRoute, for name: String, _ body: () throws -> Void) rethrows {
        proofs.withValue { $0[name] = route }
        defer { proofs.withValue { $0[name] = nil } }
        try body()
    }

    /// Nil for a file outside every registered folder. It throws for one in a folder whose keys have gone.
    static func route(to path: String) throws -> FolderRoute? {
        guard let found = try registeredFolder(above: path) else { return nil }
        let name = FilePaths.components(of: path).last ?? ""
        guard let route = proofs.withValue({ $0[name] }) ?? found.route else {
            throw AtRestError(
                .keyUnavailable, "the databases in \(quoted(found.path)) are encrypted, and their keys are not at hand",
                hint: "keep the vault for as long as you use them, and see that encryptDatabases(in:) has not thrown")
        }
        return route
    }

    /// For a file that is being opened by another VFS than ours.
    static func refuseToGoRound(to path: String) throws {
        guard let found = try registeredFolder(above: path) else { return }
        let error = AtRestError(
            .invalidArgument,
            "\(quoted(path)) is in an encrypted folder, but was opened through a VFS that does not encrypt",
            hint:
                "name no VFS, register no other default, and attach it only to connections that were opened afterwards")
        found.route?.keys.lastError.withValue { $0 = error }
        throw error
    }

    static func isInRegisteredFolder(_ path: String) throws -> Bool { try registeredFolder(above: path) != nil }

    /// The innermost that has a route, or else any. It compares the folders themselves, so no spelling changes the answer.
    private static func registeredFolder(above path: String) throws -> Candidate? {
        let candidates = try candidates()
        guard !candidates.isEmpty else { return nil }
        var found: Candidate?
        let folders = try FilePaths.folders(above: path) { place in candidates.allSatisfy { $0.isBelow(place) } }
        for folder in folders {
            for candidate in candidates.reversed() where candidate.folder.isSameFile(as: folder) {
                if candidate.route != nil { return candidate }
                found = found ?? candidate
            }
        }
        return found
    }

    private static func candidates() throws -> [Candidate] {
        var candidates: [Candidate] = []
        for entry in entries.withValue({ $0 }) {
            let route = entry.live.last
            let now = try Files.statusIfVisible(of: entry.path)
            if let registered = route?.registeredFolder, now?.isSameFile(as: registered) != true {
                candidates.append(Candidate(folder: registered, path: entry.path, route: route, hasMoved: true))
            }
            if let now { candidates.append(Candidate(folder: now, path: entry.path, route: route, hasMoved: false)) }
        }
        return candidates
    }
}
