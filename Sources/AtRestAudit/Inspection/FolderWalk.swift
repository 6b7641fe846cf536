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
        guard status.kind == .folder else {
            let name = FilePaths.components(of: root).last ?? root
            guard status.kind == .file else { return skip(name, Self.reason(for: status.kind)) }
            // Nothing would be audited, which must not pass for clean.
            _ = try OpenFile(root, .read)
            let sidecars = try Self.sidecarSuffixes.compactMap { suffix in
                try Files.status(of: root + suffix, followingLinks: false).map {
                    FileGroup.File(path: name + suffix, fullPath: root + suffix, status: $0)
                }
            }
            return try folder([
                FileGroup(
                    root: root,
                    files: [FileGroup.File(path: name, fullPath: root, status: status)]
                        + sidecars.filter { $0.status.kind == .file })
            ])
        }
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
        return try Files.system.list(base + relative).map(\.name).sorted { $0.utf8.lexicographicallyPrecedes($1.utf8) }
            .compactMap { name in
                let path = relative.isEmpty ? name : relative + "/" + name
                do {
                    return FileGroup.File(
                        path: path, fullPath: base + path,
                        status: try Files.system.status(base + path, followingLinks: false))
                } catch let error as POSIXError {
                    skip(path, "it cannot be read: " + error.reason)
                    return nil
                }
            }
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
        kind == .link
            ? "it is a symbolic link, which is not followed"
            : kind == .pipe ? "it is a pipe" : "it is a socket or a device"
    }
}
