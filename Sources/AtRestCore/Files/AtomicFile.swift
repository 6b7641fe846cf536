import Foundation

/// A file that appears under its name whole and durable, or not at all. Releasing it uncommitted discards it.
package final class AtomicFile {
    private let path: String
    private let replacing: Bool
    package let file: OpenFile
    private let temporary: TemporaryName
    private let isUnnamed: Bool

    /// `path` is the name that will change, so the caller resolves symbolic links first.
    package init(path: String, replacing: Bool, named name: String? = nil) throws {
        let name = name ?? quoted(path)
        self.path = path
        self.replacing = replacing
        temporary = try TemporaryName(beside: path)
        // A file with no name vanishes even when the process is killed. Whatever keeps us from
        // making one either does not apply to a named file, or is reported by the next attempt.
        if let unnamed = try? OpenFile(FilePaths.folder(of: path), .unnamed, named: name) {
            file = unnamed
            isUnnamed = true
        } else {
            file = try OpenFile(temporary.path, .create, named: name)
            isUnnamed = false
        }
    }

    package func write(_ buffer: ByteBuffer, job: Job) throws { try file.write(buffer, job: job) }

    package func commit(job: Job) throws {
        try prepare()
        try job.checkCancellation()
        try moveIntoPlace()
    }

    /// The first half of a commit: all that can fail for lack of space.
    package func prepare() throws {
        if isUnnamed {
            // Before the sync, which has to cover the link count too.
            try Files.attempt("create \(file.name)") { try file.system.link(file.descriptor, to: temporary.path) }
        }
        // Sync before renaming, or a power cut can leave the new name on an empty file.
        // Elsewhere, a barrier might not cover the link count.
        try file.sync(as: file.system.hasCheapBarriers ? .barrier : .full)
        try file.close()
    }

    /// The second half.
    package func moveIntoPlace() throws { try temporary.move(to: path, replacing: replacing, named: file.name) }

    /// The same, for a folder that is synced later anyway.
    package func rename() throws { try temporary.rename(to: path, replacing: replacing, named: file.name) }
}
