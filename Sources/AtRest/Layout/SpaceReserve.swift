import Foundation

/// A file that only takes up space, and gives it up when the disk is too full for the journal of a deletion.
final class SpaceReserve: Sendable {
    static let fileName: String = ".atrest-reserve"

    /// Several times the journal of one deletion from a large catalog.
    private static let size: Int64 = 256 << 10
    private static let pieceSize: Int = 16 << 10

    private let path: Locked<String>

    init(in folder: VaultFolder) {
        path = Locked(FilePaths.joining(folder.path, Self.fileName))
    }

    /// Takes as much of the space as there is. No call fails for the lack of it.
    func refill() {
        path.withValueIfFree { try? Self.fill($0) }
    }

    func release() {
        path.withValue { try? Files.remove($0) }
    }

    private static func fill(_ path: String) throws {
        if let status = try Files.status(of: path, followingLinks: false) {
            guard status.size < size else { return }
            try Files.remove(path)
        }
        let file = try OpenFile(path, .create)
        let piece = ByteBuffer(count: pieceSize)
        while file.written < size {
            // Random, so that a file system that compresses keeps all of it.
            try Crypto.fillWithRandomBytes(piece)
            try file.write(piece, job: Job())
        }
    }
}
