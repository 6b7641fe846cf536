import Foundation

/// A file that is being migrated, open and with its key tried.
struct OriginalFile {
    private static let stampedBytes: Int = 4096

    let name: String
    let plaintext: any RandomAccessBytes
    let record: ImportRecord
    private let path: String?
    private let file: OpenFile

    /// What it counts for in the progress.
    var size: Int64 { file.status.kind == .file ? file.status.size : 0 }

    /// Nil for a pipe.
    var modified: Date? { file.status.kind == .file ? file.status.modified : nil }

    /// With its folder's name and no more, since a container's own path changes.
    static func origin(of path: String?) throws -> String {
        guard let path else { return "" }
        let folder = try FilePaths.resolvedFolder(FilePaths.folder(of: path))
        let names = [folder, path].compactMap { FilePaths.components(of: $0).last }
        return names.joined(separator: "/")
    }

    private static func open(_ path: String?) throws -> OpenFile? {
        guard let path else { return try OpenFile(.standardInput, named: "standard input") }
        return try OpenFile.readingIfPresent(path)
    }

    private static func isRegularFile(_ path: String?) throws -> Bool {
        guard let path else { return false }
        return try Files.status(of: path, followingLinks: false)?.kind == .file
    }

    /// Nil when there is no such file.
    init?(_ source: FileMover.Source, named name: String, toRemove: Bool, job: Job) throws {
        if let path = source.path, try VaultPart.includes(path) {
            throw AtRestError(.invalidArgument, "\(quoted(path)) is part of a vault")
        }
        guard let file = try Self.open(source.path) else { return nil }
        if toRemove, try !Self.isRegularFile(source.path) {
            throw AtRestError(
                .invalidArgument, "\(file.name) cannot be removed: only a regular file can, by its own path")
        }
        self.name = name
        self.file = file
        path = source.path
        plaintext = try source.format.plaintext(of: .opened(file), job: job)
        // Both ends, since a wrong IV shows only at the start. It spares a rerun from reading everything again.
        var stamp = Data("\(plaintext.length) \(file.status.modified.timeIntervalSince1970) ".utf8)
        for offset in [0, max(0, plaintext.length - Int64(Self.stampedBytes))] {
            stamp.append(try plaintext.bytes(at: offset, count: Self.stampedBytes, job: job))
        }
        defer { stamp.wipe() }
        record = ImportRecord(origin: try Self.origin(of: path), stamp: try Crypto.sha256(stamp))
    }

    /// A power cut can undo it, and the next run then does it again.
    func remove() throws {
        guard let path, let now = try Files.status(of: path) else { return }
        guard now.isSameFile(as: file.status), now.size == file.status.size, now.modified == file.status.modified else {
            throw AtRestError(.io, "\(file.name) changed while it was being migrated, so it is kept")
        }
        try Files.remove(path)
    }
}
