import Foundation

/// Paths are split but never tidied: with symbolic links about, `a/../b` need not be `b`.
package enum FilePaths {
    /// As many as Linux follows in one path.
    private static let mostLinks: Int = 40

    package static func folder(of path: String) -> String {
        guard let slash = path.utf8.lastIndex(of: UInt8(ascii: "/")) else { return "." }
        return slash == path.startIndex ? "/" : String(decoding: path.utf8[..<slash], as: UTF8.self)
    }

    package static func joining(_ folder: String, _ name: String) -> String {
        folder == "/" ? "/" + name : folder + "/" + name
    }

    private static func workingDirectory() throws -> String {
        guard let path = POSIXFileSystem.workingDirectory, path.utf8.first == UInt8(ascii: "/") else {
            throw AtRestError(.notFound, "the working directory is gone", underlyingError: POSIXError(.ENOENT))
        }
        return path
    }

    /// A folder's own absolute name, so that it can be renamed, and is still found after a change of directory.
    package static func resolvedFolder(_ path: String) throws -> String {
        guard !path.isEmpty else { throw AtRestError(.invalidArgument, "a folder's path is empty") }
        let isAbsolute = path.utf8.first == UInt8(ascii: "/")
        let absolute = try isAbsolute ? path : joining(workingDirectory(), path)
        func tidy(_ path: String) -> String {
            "/" + components(of: path).filter { $0 != "" && $0 != "." }.joined(separator: "/")
        }
        return tidy(try follow(tidy(absolute)))
    }

    /// The absolute path with no link, `.` or `..` in it. Parts that do not exist yet are taken for folders.
    package static func realPath(of path: String) throws -> String {
        var remaining = Array(components(of: try resolvedFolder(path)).reversed())
        var result = "/"
        var linkCount = 0
        while let part = remaining.popLast() {
            if part == "" || part == "." { continue }
            let next = part == ".." ? folder(of: result) : joining(result, part)
            guard try Files.statusIfVisible(of: next, followingLinks: false)?.kind == .link else {
                result = next
                continue
            }
            linkCount += 1
            let target = try Files.attempt("follow \(quoted(path))") {
                guard linkCount <= mostLinks else { throw POSIXError(.ELOOP) }
                return try Files.system.readLink(next)
            }
            if target.utf8.first == UInt8(ascii: "/") { result = "/" }
            remaining += components(of: target).reversed()
        }
        return result
    }

    /// Whether writing to `path` would reach `folder`, or something below it. It compares files, so no spelling of
    /// either path changes the answer. Neither has to exist.
    package static func isPath(_ path: String, inside folder: String) throws -> Bool {
        let folder = try realPath(of: folder)
        let wanted = try Files.status(of: folder)
        var place = try realPath(of: path)
        while true {
            if place == folder { return true }
            if let wanted, try Files.statusIfVisible(of: place)?.isSameFile(as: wanted) == true { return true }
            if place == "/" { return false }
            place = self.folder(of: place)
        }
    }

    /// The same for two results of ``realPath(of:)``, by their text alone.
    package static func isRealPath(_ path: String, inside folder: String) -> Bool {
        path == folder || path.utf8.starts(with: joining(folder, "").utf8)
    }

    /// The folders that a file is really in, from its own upwards, less those that cannot be seen. It stops at the first
    /// that `isFarEnough` is true of, and leaves that out.
    ///
    /// For an absolute path with no link or `..` in it, that takes one system call for each.
    package static func folders(above path: String, isFarEnough: (String) -> Bool) throws -> [FileStatus] {
        func startAgain() throws -> [FileStatus] {
            try self.folders(above: realPath(of: path), isFarEnough: isFarEnough)
        }
        guard path.utf8.first == UInt8(ascii: "/") else { return try startAgain() }
        var folders: [FileStatus] = []
        var place = path
        while place != "/" {
            if place.hasSuffix("/..") { return try startAgain() }
            place = folder(of: place)
            if isFarEnough(place) { break }
            let status = try Files.statusIfVisible(of: place, followingLinks: false)
            if status?.kind == .link { return try startAgain() }
            if let status { folders.append(status) }
        }
        return folders
    }

    /// Percent-encoded. Capitals are too, so that two texts never share a name on a volume that ignores case.
    package static func fileName(escaping text: String) -> String {
        let kept = CharacterSet(charactersIn: "abcdefghijklmnopqrstuvwxyz0123456789-_@+.")
        let escaped = text.addingPercentEncoding(withAllowedCharacters: kept) ?? ""
        return escaped.hasPrefix(".") ? "%2E" + escaped.dropFirst() : escaped
    }

    /// By byte, because a mark after a slash would join it into one character.
    package static func components(of path: String) -> [String] {
        path.utf8.split(separator: UInt8(ascii: "/"), omittingEmptySubsequences: false).map {
            String(decoding: $0, as: UTF8.self)
        }
    }

    /// The path that writing to `path` would reach, whether or not it exists.
    /// Returns nil for a name of an open descriptor, such as `/dev/stdout`, which cannot be replaced.
    package static func finalTarget(of path: String) throws -> String? {
        let target = try follow(path)
        return namesDescriptor(target) ? nil : target
    }

    static func ownDescriptor(namedBy path: String) throws -> Int32? {
        let target = try follow(path)
        guard ["/dev/fd", "/proc/self/fd"].contains(folder(of: target)) else { return nil }
        return target.split(separator: "/").last.flatMap { UInt16($0) }.map(Int32.init)
    }

    private static func namesDescriptor(_ path: String) -> Bool {
        let parent = folder(of: path)
        return parent == "/dev/fd" || (parent.hasPrefix("/proc/") && parent.hasSuffix("/fd"))
    }

    private static func follow(_ path: String) throws -> String {
        var current = path
        for _ in 0..<mostLinks {
            if namesDescriptor(current) { return current }
            guard try Files.status(of: current, followingLinks: false)?.kind == .link else { return current }
            let target = try Files.attempt("follow \(quoted(path))") { try Files.system.readLink(current) }
            current = target.utf8.first == UInt8(ascii: "/") ? target : joining(folder(of: current), target)
        }
        return try Files.attempt("follow \(quoted(path))") { throw POSIXError(.ELOOP) }
    }
}

extension URL {
    package func filePath() throws -> String {
        guard isFileURL else {
            throw AtRestError(
                .invalidArgument, "only a file URL can be opened",
                hint: "make it with URL(fileURLWithPath:), or give a download as a ByteRangeSource")
        }
        return path
    }
}
