import Foundation

/// Paths are split but never tidied: with symbolic links about, `a/../b` need not be `b`.
package enum FilePaths {
    package static func folder(of path: String) -> String {
        guard let slash = path.utf8.lastIndex(of: UInt8(ascii: "/")) else { return "." }
        return slash == path.startIndex ? "/" : String(decoding: path.utf8[..<slash], as: UTF8.self)
    }

    package static func joining(_ folder: String, _ name: String) -> String {
        folder == "/" ? "/" + name : folder + "/" + name
    }

    /// The path that writing to `path` would reach, whether or not it exists.
    /// Returns nil for a name of an open descriptor, such as `/dev/stdout`, which cannot be replaced.
    package static func finalTarget(of path: String) throws -> String? {
        let target = try follow(path)
        return namesDescriptor(target) ? nil : target
    }

    package static func ownDescriptor(namedBy path: String) throws -> Int32? {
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
        for _ in 0..<40 {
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
