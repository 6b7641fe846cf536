import AtRestCore
import Foundation

extension CommittedPages {
    /// SQLite drops every commit from the first bad frame on. Here, the later ones count.
    mutating func readWAL(job: Job) throws {
        let header = try readableBytes(at: 0, count: WALLayout.headerSize)
        let isHeaderGood = WALLayout.isHeader(header)
        // Without the header, the first authentic frame says which frames are current.
        var salt = isHeaderGood ? Data(header[16..<24]) : nil
        var checksum = WALLayout.Checksum(storedIn: header.dropFirst(24))
        var isChainBroken = !isHeaderGood
        var isCommitDamaged = !isHeaderGood
        var uncommitted: [Int64: Int64] = [:]
        let frameSize = WALLayout.frameHeaderSize + pageSize
        let mostPages = (try main.raw.size() + file.status.size) / Int64(pageSize)

        for offset in stride(from: Int64(header.count), through: file.status.size - Int64(frameSize), by: frameSize) {
            try job.checkCancellation()
            let frame = try readableBytes(at: offset, count: frameSize)
            let image = frame.dropFirst(WALLayout.frameHeaderSize)
            let number = frame.bigEndian32(at: 0)
            let isAuthentic = try open(image, number: number) != nil
            if salt == nil, isAuthentic { salt = Data(frame[8..<16]) }
            if !isAuthentic, !isChainBroken {
                doubt = "its WAL ends in a frame that is torn or damaged, so the last commit may be lost"
            }
            // One with another salt is left from before a checkpoint, unless a commit follows it.
            guard Data(frame[8..<16]) == salt else {
                isChainBroken = true
                continue
            }

            checksum.add(frame.prefix(8), asBigEndian: header[3] & 1 == 1)
            checksum.add(image, asBigEndian: header[3] & 1 == 1)
            if !isAuthentic || checksum != WALLayout.Checksum(storedIn: frame.dropFirst(16)) { isChainBroken = true }
            // A bad page counts as lost, and not as its older self. But an older schema is better than none.
            if isAuthentic || (2...max(2, mostPages)).contains(Int64(number)) {
                uncommitted[Int64(number)] = offset + Int64(WALLayout.frameHeaderSize)
            }
            let isCommit = frame.bigEndian32(at: 4) != 0
            guard isCommit else { continue }
            offsets.merge(uncommitted) { _, later in later }
            uncommitted = [:]
            isCommitDamaged = isChainBroken
        }
        guard isCommitDamaged else { return }
        damage = "commits in its WAL are damaged, so rows may be missing or as they were before"
        doubt = nil
    }
}
