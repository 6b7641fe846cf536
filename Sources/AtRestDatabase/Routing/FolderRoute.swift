import AtRestCore
import Foundation

/// Sends the databases that are opened in one folder to their keys.
package final class FolderRoute: Sendable {
    package let folder: DatabaseFolder
    /// The id of the vault whose keys they are. Nil for a bare key.
    let vaultID: Data?
    /// Kept open, so that the route follows the folder when it is moved, and no other folder can get its inode.
    private let handle: OpenFile?
    private let isStillWanted: @Sendable () throws -> Bool
    private let isClosed = Locked(false)
    private let openingCount = Locked(0)
    private let isPaused = Locked(false)

    var path: String { folder.path }
    var keys: KeyContext { folder.keys }
    var registeredFolder: FileStatus? { handle?.status }
    var hasBeenUsed: Bool { openingCount.withValue { $0 > 0 } }
    /// Whether it was closed, or its vault destroyed.
    var hasEnded: Bool { isClosed.withValue { $0 } || keys.supervisor?.interruption?.error.code == .notFound }

    init(to folder: DatabaseFolder, vaultID: Data?, isStillWanted: @escaping @Sendable () throws -> Bool) throws {
        self.isStillWanted = isStillWanted
        self.folder = folder
        self.vaultID = vaultID
        handle = try OpenFile(folder.path, .folder)
    }

    func end() { isClosed.withValue { $0 = true } }

    /// Returns whether it has, which is when any process has destroyed the vault.
    func endIfVaultIsGone() -> Bool {
        do {
            try keys.supervisor?.admit()
        } catch {
            if (error as? AtRestError)?.code == .notFound { end() }
        }
        return hasEnded
    }

    /// Opening throws `busy` meanwhile.
    func pause(_ isOn: Bool) { isPaused.withValue { $0 = isOn } }

    /// Returns what `open` does. A plain database that has been put there since the folder was registered is encrypted first.
    func open<Opened>(_ path: String, by open: () throws -> Opened) throws -> Opened {
        openingCount.withValue { $0 += 1 }
        try keys.supervisor?.admit()
        guard !isPaused.withValue({ $0 }) else {
            throw AtRestError(.busy, "the databases in \(quoted(folder.path)) are being decrypted")
        }
        if try Files.status(of: path)?.size ?? 0 == 0 { try requireStillWanted() }
        do {
            return try open()
        } catch let error as AtRestError where error.code == .notEncrypted {
            try requireStillWanted()
            try folder.encrypt(at: path, job: Job())
            return try open()
        }
    }

    private func requireStillWanted() throws {
        guard try !isStillWanted() else { return }
        throw AtRestError(
            .notEncrypted, "another process has decrypted the databases in \(quoted(folder.path))",
            hint: "call decryptDatabases(in:) in this one too")
    }
}
