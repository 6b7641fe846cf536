import Foundation

/// The name of long work that will be renamed to its destination: `.atrest-DESTINATION-PID-RANDOM.tmp`.
///
/// The name says whose work it is, so that a later run can clear away what a kill has left.
package final class DraftName {
    private static let prefix: String = ".atrest-"
    /// A process that seems gone may be in another container. Its draft is given this long, unless it is in the way.
    private static let gracePeriod: TimeInterval = 24 * 3600
    /// The random parts of those that are in use in this process.
    private static let live = Locked<Set<Substring>>([])

    package let path: String
    private let random: Substring

    /// It also removes the abandoned drafts beside the destination.
    package init(for destination: String) throws {
        Self.removeAbandoned(beside: destination)
        random = Substring(try Crypto.randomData(count: 4).hexDigits)
        let name = "\(Self.prefix)\(try Self.tag(of: destination))-\(Self.ownProcess)-\(random).tmp"
        path = FilePaths.joining(FilePaths.folder(of: destination), name)
        Self.live.withValue { _ = $0.insert(random) }
    }

    deinit { Self.live.withValue { _ = $0.remove(random) } }

    /// They only take space, so a failure here stops no one.
    package static func removeAbandoned(beside destination: String) {
        let folder = FilePaths.folder(of: destination)
        for name in (try? Folders.names(in: folder)) ?? [] where name.hasPrefix(prefix) {
            try? removeIfAbandoned(name, in: folder, destination: destination)
        }
    }

    private static var ownProcess: Int32 { ProcessInfo.processInfo.processIdentifier }

    private static func tag(of destination: String) throws -> String {
        let name = FilePaths.components(of: destination).last ?? ""
        return try Crypto.sha256(Data(name.utf8)).prefix(4).hexDigits
    }

    private static func removeIfAbandoned(_ name: String, in folder: String, destination: String) throws {
        // A draft database's journal has more after this.
        guard let end = name.range(of: ".tmp")?.lowerBound else { return }
        let parts = name[..<end].dropFirst(prefix.count).split(separator: "-")
        guard parts.count == 3, let owner = Int32(parts[1]) else { return }
        let isAlive = owner == ownProcess ? live.withValue { $0.contains(parts[2]) } : isProcessRunning(owner)
        let path = FilePaths.joining(folder, name)
        guard !isAlive, let status = try Files.status(of: path, followingLinks: false) else { return }
        let isOld = -status.modified.timeIntervalSinceNow > gracePeriod
        guard try isOld || parts[0] == tag(of: destination) else { return }

        // Renamed first, so that an owner who is alive after all fails, instead of committing half of its work.
        let doomed = path + "-gone"
        guard status.kind == .folder, !name.hasSuffix("-gone") else { return try Folders.removeTree(path) }
        try Folders.removeTree(doomed)
        if try Files.move(path, to: doomed) { try Folders.removeTree(doomed) }
    }
}
