import Foundation

/// A fresh name beside a destination. Whatever has that name is removed on release, unless it was moved into place.
package final class TemporaryName {
    package let path: String
    private let system: any FileSystem = Files.system
    private let cleanup: SignalCleanup.Registration?
    private var wasMoved: Bool = false

    package init(beside destination: String) throws {
        // Independent of the destination's name, which may already be as long as a name can be.
        let name = ".atrest-\(try Crypto.randomData(count: 8).hexDigits).tmp"
        path = FilePaths.joining(FilePaths.folder(of: destination), name)
        cleanup = SignalCleanup.register(path)
    }

    deinit {
        if !wasMoved { try? system.unlink(path) }
    }

    /// Renames the file, which the caller has synced, and makes the new name durable.
    package func move(to destination: String, replacing: Bool, named name: String) throws {
        try Files.attempt("\(replacing ? "replace" : "create") \(name)") {
            try system.rename(path, to: destination, replacing: replacing)
        }
        wasMoved = true
        try Files.attempt("make sure that \(name), which is now in place, survives a power cut") {
            do {
                let folder = try system.open(FilePaths.folder(of: destination), .folder)
                defer { try? system.close(folder) }
                try system.sync(folder)
            } catch let error as POSIXError where error.code == .EINVAL || error.code == .EACCES {
                // Some file systems cannot sync a folder, and a write-only folder cannot be opened.
            }
        }
    }
}
