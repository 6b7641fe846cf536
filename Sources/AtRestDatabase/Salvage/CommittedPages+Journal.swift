import AtRestCore

extension CommittedPages {
    private enum Record {
        case notAuthentic
        /// The database still has this very page.
        case unchanged
        case overwritten
    }

    private static let doubtAboutJournal: String =
        "its journal ends in a part that is torn or damaged, so a page may be that of a transaction that never committed"

    /// A journal has the old images of the pages that an unfinished transaction may have overwritten.
    mutating func readJournal(job: Job) throws {
        let segments = try JournalLayout.segments(size: file.status.size, reading: readableBytes)
        pageCount = segments.first.map { Int64($0.originalPageCount) }
        var isDamaged = false
        for segment in segments {
            var found: [Record] = []
            for offset in segment.records {
                try job.checkCancellation()
                let record = try record(at: offset)
                found.append(record)
                if record != .notAuthentic { offsets[Int64(try pageNumber(at: offset))] = offset + 4 }
            }
            guard found.contains(.notAuthentic) else { continue }
            // A power cut tears only the last segment, and only before any of its pages is overwritten.
            if found.contains(.overwritten) || file.status.size > segment.nextOffset { isDamaged = true }
            doubt = Self.doubtAboutJournal
        }
        if try hasLostHeader(at: segments.last?.nextOffset ?? 0, job: job) || isDamaged {
            damage = "its journal is damaged, so rows may be those of a transaction that never committed"
            doubt = nil
        }
    }

    /// Whether records of overwritten pages follow a place where SQLite would stop.
    private mutating func hasLostHeader(at start: Int64, job: Job) throws -> Bool {
        // That is how `journal_mode = PERSIST` ends a commit.
        if start == 0, try readableBytes(at: 0, count: 8).isAllZero, try record(at: 512) != .notAuthentic {
            return false
        }
        // A header that is only unfinished has its page size.
        if start > 0, file.status.size > start,
            try readableBytes(at: start + 24, count: 4).bigEndian32(at: 0) != pageSize
        {
            doubt = Self.doubtAboutJournal
        }
        let mostPages = try main.raw.size() / Int64(pageSize)
        let step = 64 << 10
        for window in stride(from: start, to: file.status.size, by: step) {
            try job.checkCancellation()
            let bytes = try readableBytes(at: window, count: step)
            // Records lie at multiples of 8, and ciphertext hardly ever looks like the number of a page.
            for index in stride(from: 0, to: step, by: 8)
            where (1...max(1, mostPages)).contains(Int64(bytes.bigEndian32(at: index))) {
                if try record(at: window + Int64(index)) == .overwritten { return true }
            }
        }
        return false
    }

    private func pageNumber(at offset: Int64) throws -> UInt32 {
        try readableBytes(at: offset, count: 4).bigEndian32(at: 0)
    }

    private func record(at offset: Int64) throws -> Record {
        let number = try pageNumber(at: offset)
        guard number > 0, let old = try open(readableBytes(at: offset + 4, count: pageSize), number: number) else {
            return .notAuthentic
        }
        let image = try? main.raw.bytes(at: Int64(number - 1) * Int64(pageSize), count: pageSize)
        return try image.flatMap { try open($0, number: number) }?.hasSameBytes(as: old) == true
            ? .unchanged : .overwritten
    }
}
