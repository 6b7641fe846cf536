import AtRestCore
import Foundation

/// What can be seen of a native database without its key: its length, and the clear descriptor that ends each page.
/// That finds a lost block, but not a changed byte.
package enum KeylessCheck {
    /// Throws the damage that it finds. Returns false when a journal, a WAL or a writer keeps it from telling.
    package static func run(onDatabaseAt path: String, job: Job) throws -> Bool {
        guard let file = try OpenFile.readingIfPresent(path) else {
            throw AtRestError.damage(.missing, "it is missing")
        }
        guard file.status.size > 0 else { throw AtRestError.damage(.truncated, "it is empty") }
        let finding = try damage(in: file, job: job)
        for suffix in ["-journal", "-wal"] where try Files.status(of: path + suffix)?.size ?? 0 > 0 { return false }
        guard file.isUntouched else { return false }
        if let finding { throw finding }
        return true
    }

    private static func damage(in file: OpenFile, job: Job) throws -> AtRestError? {
        guard let first = try CodecChooser.descriptors(reading: file.bytes).first else {
            return .damage(.replaced, "it is not an encrypted database, or its start is damaged")
        }
        let pageSize = Int64(first.pageSize)
        for number in stride(from: 1, through: file.status.size / pageSize, by: 1)
        where number != SQLiteHeader.lockPage(pageSize: first.pageSize) {
            try job.checkCancellation()
            let end = try file.bytes(at: number * pageSize - Int64(NativeDescriptor.size), count: NativeDescriptor.size)
            guard try NativeDescriptor(end)?.isOfSameDatabase(as: first) == true else {
                return .damage(.altered, "page \(number) is damaged")
            }
        }
        let header = try file.bytes(at: 0, count: 32)
        guard header.count == 32, Data(header.prefix(16)) == SQLiteHeader.magic else {
            return .damage(.altered, "page 1 is damaged")
        }
        let isShort = Int64(header.bigEndian32(at: 28)) * pageSize > file.status.size
        return isShort ? .damage(.truncated, "it is cut short") : nil
    }
}
