import Foundation

/// The names in a vault's folder.
struct VaultFolder: Sendable {
    typealias Part = VaultPart

    let path: String

    var name: String { quoted(path) }

    subscript(part: Part) -> String { FilePaths.joining(path, part.rawValue) }
    subscript(part: Part, name: String) -> String { FilePaths.joining(self[part], name) }

    /// Any one part is enough, so that a vault that has lost the others is never taken for a place to make a new one.
    func holdsVault() throws -> Bool { try Folders.names(in: path).contains { Part(rawValue: $0) != nil } }

    func requireVault() throws {
        guard try !holdsVault() else { return }
        throw AtRestError(.notFound, "there is no vault at \(name)", underlyingError: POSIXError(.ENOENT))
    }

    func requireVacant() throws {
        guard try Folders.names(in: path).contains(where: { $0 != Folders.finderFile }) else { return }
        throw AtRestError(
            .alreadyExists, try holdsVault() ? "there is already a vault at \(name)" : "\(name) is not empty")
    }

    func contains(_ other: String) throws -> Bool { try FilePaths.isPath(other, inside: path) }

    func refusePlaintext(at other: String) throws {
        guard try contains(other) else { return }
        throw AtRestError(.invalidArgument, "plaintext cannot be exported into the vault's own folder")
    }

    func makeSubfolders() throws {
        SystemCalls.preparePrivateFolder(path)
        defer { SystemCalls.excludeFromBackups(self[.cache]) }
        for part in [Part.files, .cache, .databases, .inbox] {
            try Files.attempt("create \(quoted(self[part]))") { try Files.system.makeFolder(self[part]) }
        }
    }

    /// A restore can leave an empty folder out. The vault's own is never made again, since it may have been destroyed.
    func ensure(_ part: Part) throws {
        guard try Files.status(of: self[part]) == nil else { return }
        try Folders.make(self[part], withParents: false)
        guard part == .cache else { return }
        SystemCalls.excludeFromBackups(self[part])
        try SystemCalls.protect(self[part], like: self[.files])
    }

    func readIfPresent(_ part: Part, limits: Limits) throws -> Data? {
        do {
            return Data(try ByteInput.file(atPath: self[part]).readKeyFile(limits: limits).buffer)
        } catch let error as AtRestError where error.code == .notFound {
            return nil
        }
    }

    func readKeyring(limits: Limits) throws -> Data {
        if let file = try readIfPresent(.keyring, limits: limits) { return file }
        try requireVault()
        throw AtRestError(
            .damaged, "the vault at \(name) has lost its keyring.age", hint: "keep the folder, and restore a backup")
    }

    /// Only under the lock, or in a staging folder.
    func replace(_ part: Part, with data: Data) throws {
        let file = try AtomicFile(path: self[part], replacing: true)
        let job = Job()
        try data.withBuffer { try file.write($0, job: job) }
        try file.commit(job: job)
    }

    /// What a kill left of `replace`. Only under the lock, when no one can be writing one.
    func removeTemporaryFiles() throws {
        for name in try Folders.names(in: path) where name.hasPrefix(".atrest-") && !Self.isBookkeeping(name) {
            try Folders.removeTree(FilePaths.joining(path, name))
        }
    }

    /// Whether a name in the folder is ours, although it is no part of the vault.
    static func isBookkeeping(_ name: String) -> Bool { WriteMarker.isMarker(name) || name == SpaceReserve.fileName }

    /// The lock on the keyring and `vault.json`. It is held only briefly, and never during a prompt.
    func whileLocked<Result>(lifecycle: VaultLifecycle, _ body: () throws -> Result) throws -> Result {
        try lifecycle.delayingInterruptions {
            let folder = try OpenFile(path, .folder)
            defer { try? folder.close() }
            while try !folder.tryLock() {
                try lifecycle.check()
                Thread.sleep(forTimeInterval: 0.001)
            }
            return try body()
        }
    }

    /// This release knows no optional feature.
    static func refuse(features: [String]) throws {
        if let feature = features.first { throw fromLaterRelease("the feature \(quoted(feature))") }
    }

    static func fromLaterRelease(_ need: String) -> AtRestError {
        AtRestError(
            .unsupported, "the vault needs \(need), which this release of AtRest lacks", hint: "use a later release")
    }
}

extension VaultFolder {
    init(at url: URL) throws {
        self.init(path: try FilePaths.resolvedFolder(url.filePath()))
    }
}
