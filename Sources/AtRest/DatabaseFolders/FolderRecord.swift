import Foundation

/// Where a registered folder was, and where the vault was at the time. Both move when iOS moves an app's container.
struct FolderRecord: Equatable, Sendable {
    /// Where the folder seems to be now.
    struct Place {
        let path: String
        /// False when the vault has moved or been copied without it. A copy must not put the original's databases under a
        /// key that only it has.
        let isSurelyOurs: Bool
    }

    let id: String
    let path: String
    let vaultPath: String
    /// The home folder, which on iOS is the app's container. Nil unless the folder was inside it.
    let homePath: String?
    /// The bundle id of the app or extension that registered it. Each has a home of its own.
    let appID: String?

    var isOfThisApp: Bool { appID == Bundle.main.bundleIdentifier }

    var name: String { FilePaths.components(of: path).last ?? "" }

    /// Nil when it is in none of the places where it could have gone. `vault` and `home` have no link in them.
    func place(forVaultAt vault: String, home: String) throws -> Place? {
        if let moved = pathIfMovedWithVault(to: vault), try Self.isFolder(moved) {
            return Place(path: moved, isSurelyOurs: true)
        }
        let hasVaultStayed = vault == vaultPath
        // This is a copy, and the original is still there.
        if try !hasVaultStayed && VaultPart.areFound(in: vaultPath) { return nil }
        var candidates = [path]
        if let homePath, isOfThisApp {
            candidates.append(home + String(decoding: path.utf8.dropFirst(homePath.utf8.count), as: UTF8.self))
        }
        let found = try candidates.first(where: Self.isFolder)
        return found.map { Place(path: $0, isSurelyOurs: hasVaultStayed) }
    }

    /// How many names the two paths have in common at their ends.
    func likeness(to other: String) -> Int {
        let pairs = zip(FilePaths.components(of: path).reversed(), FilePaths.components(of: other).reversed())
        return pairs.prefix { $0 == $1 }.count
    }

    /// Nil unless the vault still has the same path from the folder that held both.
    private func pathIfMovedWithVault(to vault: String) -> String? {
        let folderNames = FilePaths.components(of: path)
        let vaultNames = FilePaths.components(of: vaultPath)
        let sharedCount = zip(folderNames, vaultNames).prefix { $0 == $1 }.count
        let vaultEnd = vaultNames.dropFirst(sharedCount)
        let newNames = FilePaths.components(of: vault)
        guard newNames.suffix(vaultEnd.count) == vaultEnd else { return nil }
        return (newNames.dropLast(vaultEnd.count) + folderNames.dropFirst(sharedCount)).joined(separator: "/")
    }

    private static func isFolder(_ path: String) throws -> Bool { try Files.statusIfVisible(of: path)?.kind == .folder }
}

extension FolderRecord {
    init?(id: String, json: JSONValue) {
        guard Data(hexDigits: id) != nil, let path = json["path"]?.string, let vaultPath = json["vault"]?.string else {
            return nil
        }
        self.init(id: id, path: path, vaultPath: vaultPath, homePath: json["home"]?.string, appID: json["app"]?.string)
    }

    /// It keeps what a later release has added to `old`.
    func json(updating old: JSONValue?) -> JSONValue {
        var json = old ?? .object([:])
        json["path"] = .string(path)
        json["vault"] = .string(vaultPath)
        json["home"] = homePath.map(JSONValue.string)
        json["app"] = appID.map(JSONValue.string)
        return json
    }
}
