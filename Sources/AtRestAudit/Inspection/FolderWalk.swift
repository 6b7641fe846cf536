import Foundation

/// A file, and if it may be a database, the sidecars that SQLite would look for.
struct FileGroup: Sendable {
    struct File: Sendable {
        /// Relative to the root.
        let path: String
        let fullPath: String
        let status: FileStatus
    }

    let root: String
    let files: [File]

    var size: Int64 { files.reduce(0) { $0 + $1.status.size } }
}

/// The regular files below a path, folder by folder and in order. It follows no link below the path itself.
struct FolderWalk {
    private static let sidecarSuffixes: [String] = ["-wal", "-journal"]

    let root: String
    let job: Job

    /// `folder` gets each folder's files together. `skip` gets a relative path, and the reason.
    func run(folder: ([FileGroup]) throws -> Void, skip: (String, String) -> Void) throws {
        let status = try Files.attempt("open \(quoted(root))") { try Files.system.status(root, followingLinks: true) }
        switch status.kind {
        case .folder: try walk(folder: folder, skip: skip)
        case .file: try folder([rootGroup(status: status)])
        default: skip(rootName, Self.reason(for: status.kind))
        }
    }

    private var rootName: String { FilePaths.components(of: root).last ?? root }

    /// For a root that is itself a file.
    private func rootGroup(status: FileStatus) throws -> FileGroup {
        // Nothing would be audited, which must not pass for clean.
        _ = try OpenFile(root, .read)
        var files = [FileGroup.File(path: rootName, fullPath: root, status: status)]
        for suffix in Self.sidecarSuffixes {
            guard let sidecar = try Files.status(of: root + suffix, followingLinks: false), sidecar.kind == .file else {
                continue
            }
            files.append(FileGroup.File(path: rootName + suffix, fullPath: root + suffix, status: sidecar))
        }
        return FileGroup(root: root, files: files)
    }

    private func walk(folder: ([FileGroup]) throws -> Void, skip: (String, String) -> Void) throws {
        var waiting = [""]
        while let relative = waiting.popLast() {
            try job.checkCancellation()
            let entries: [FileGroup.File]
            do {
                entries = try list(relative, skip: skip)
            } catch let error as POSIXError {
                // Nothing has been audited then, which must not pass for clean.
                if relative.isEmpty { try Files.attempt("list \(quoted(root))") { throw error } }
                skip(relative, "it cannot be listed: " + error.reason)
                continue
            }
            waiting += entries.filter { $0.status.kind == .folder }.map(\.path).reversed()
            for entry in entries where entry.status.kind != .file && entry.status.kind != .folder {
                skip(entry.path, Self.reason(for: entry.status.kind))
            }
            try folder(group(entries.filter { $0.status.kind == .file }))
        }
    }

    private func list(_ relative: String, skip: (String, String) -> Void) throws -> [FileGroup.File] {
        let base = root.utf8.last == UInt8(ascii: "/") ? root : root + "/"
        let names = try Files.system.list(base + relative).map(\.name)
        var entries: [FileGroup.File] = []
        for name in names.sorted(by: { $0.utf8.lexicographicallyPrecedes($1.utf8) }) {
            let path = relative.isEmpty ? name : relative + "/" + name
            do {
                let status = try Files.system.status(base + path, followingLinks: false)
                entries.append(FileGroup.File(path: path, fullPath: base + path, status: status))
            } catch let error as POSIXError {
                skip(path, "it cannot be read: " + error.reason)
            }
        }
        return entries
    }

    /// A sidecar sorts after its database.
    private func group(_ files: [FileGroup.File]) -> [FileGroup] {
        var groups = [[FileGroup.File]]()
        var places = [[UInt8]: Int]()
        for file in files {
            let path = Array(file.path.utf8)
            if let suffix = Self.sidecarSuffixes.first(where: file.path.hasSuffix),
                let place = places[path.dropLast(suffix.utf8.count)]
            {
                groups[place].append(file)
            } else {
                places[path] = groups.count
                groups.append([file])
            }
        }
        return groups.map { FileGroup(root: root, files: $0) }
    }

    private static func reason(for kind: FileStatus.Kind) -> String {
        switch kind {
        case .link: "it is a symbolic link, which is not followed"
        case .pipe: "it is a pipe"
        default: "it is a socket or a device"
        }
    }
}
