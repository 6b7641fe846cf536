import Foundation

/// A file as the catalog had it at one moment. Calls give nil when it has changed since, as those of `StoredPart` do.
struct StoredFile {
    let record: FileRecord
    let store: FileStore

    var parts: [StoredPart] { record.parts.map(stored) }

    func stored(_ part: FilePart) -> StoredPart {
        StoredPart(part: part, name: record.name, isCache: record.isCache, store: store)
    }

    func openIfCurrent() throws -> OpenedFile? {
        try requireAllParts()
        return try OpenedFile(parts, size: record.size) { try $0.openIfCurrent() }
    }

    /// The whole plaintext.
    func readIfCurrent(job: @autoclosure () throws -> Job) throws -> Data? {
        let first = stored(record.parts[0])
        if first.isSmall, first.part.range.upperBound == record.size { return try first.readIfCurrent() }
        guard let opened = try openIfCurrent() else { return nil }
        guard record.parts.count == 1 else { return try opened.readParts(job: job()) }
        return try ByteOutput.collecting(capacity: Int(clamping: record.size)) {
            try opened.decrypt(to: $0, job: job())
        }
    }

    /// Writes each segment that is still authentic, and zeros for a part that is missing.
    func salvageIfCurrent(to output: ByteOutput, range: Range<Int64>, job: Job) throws -> FileSalvageReport? {
        try requireAllParts()
        func open(_ part: StoredPart) throws -> OpenFile? { try part.openUncheckedIfCurrent() }
        guard record.parts.count > 1 else {
            return try open(parts[0]).map { try parts[0].salvage(.opened($0), to: output, range: range, job: job) }
        }
        var report = FileSalvageReport()
        try output.writeParts(total: record.size, job: job) { next in
            for part in parts {
                let input = try OpenFile.readingIfPresent(part.path).map(ByteInput.opened) ?? .data(Data())
                report.append(
                    try part.salvage(input, to: next, range: part.part.ownRange(of: range), job: Job(parent: job)))
                try job.advance(by: part.part.range.count)
            }
        }
        return report
    }

    /// A damaged catalog may have lost the row of one.
    func requireAllParts() throws {
        var end: Int64 = 0
        for part in record.parts where part.range.lowerBound == end { end = part.range.upperBound }
        guard end != record.size else { return }
        throw stored(record.parts[0]).damage(.keyLost, "the catalog lacks one of its parts")
    }
}

extension FilePart {
    /// What lies in this part of a range of the file, counted from the part's start.
    func ownRange(of wanted: Range<Int64>) -> Range<Int64> {
        let inside = wanted.clamped(to: range)
        return inside.lowerBound - range.lowerBound..<inside.upperBound - range.lowerBound
    }
}
