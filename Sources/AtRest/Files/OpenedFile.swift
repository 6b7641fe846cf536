import Foundation

/// A file whose parts are open, so that it keeps this content when it is replaced, deleted or appended to.
///
/// Of a file with very many parts, only the last are. Appending merges no others, and they are opened when they are read.
struct OpenedFile: Sendable {
    private static let mostOpenParts: Int = 32

    let parts: [StoredPart]
    let size: Int64
    private var files: [Int: OpenFile] = [:]

    /// Nil when `open` gives nil.
    init?(_ parts: [StoredPart], size: Int64, open: (StoredPart) throws -> OpenFile?) rethrows {
        self.parts = parts
        self.size = size
        for index in parts.indices.suffix(Self.mostOpenParts).reversed() {
            guard let file = try open(parts[index]) else { return nil }
            files[index] = file
        }
    }

    func decrypt(to output: ByteOutput, range: Range<Int64> = 0..<Int64.max, job: Job) throws {
        guard parts.count > 1 else { return try parts[0].decrypt(file(at: 0), to: output, range: range, job: job) }
        try output.writeParts(total: Int64(range.clamped(to: 0..<size).count), job: job) { next in
            for (index, stored) in parts.enumerated() where stored.part.range.overlaps(range) {
                let own = stored.part.ownRange(of: range)
                try stored.decrypt(file(at: index), to: next, range: own, job: Job(parent: job))
                try job.advance(by: own.count)
            }
        }
    }

    /// The whole plaintext of several parts, each of which is decrypted straight into its place.
    func readParts(job: Job) throws -> Data {
        try Data(count: Int(clamping: size)) { plaintext in
            try job.forEach(upTo: parts.count, many: size < 2 << 20 ? .max : 2) { index in
                let range = parts[index].part.range
                let place = plaintext[Int(range.lowerBound)..<Int(range.upperBound)]
                try job.checkCancellation()
                if place.count < 2 << 20 { return try parts[index].read(file(at: index), into: place) }
                try AtRestError.concerning(.file(parts[index].name)) {
                    try bytes(ofPart: index, job: job).read(into: place, at: 0, job: job)
                }
            }
        }
    }

    func reader(job: Job, admit: @escaping @Sendable () throws -> Void = {}) throws -> DecryptingReader {
        let item = AtRestError.Item.file(parts[0].name)
        let bytes: any RandomAccessBytes = parts.count == 1 ? try bytes(ofPart: 0, job: job) : JoinedParts(self)
        return DecryptingReader(bytes, isLocal: true, item: item, admit: admit)
    }

    func bytes(ofPart index: Int, job: Job) throws -> any RandomAccessBytes {
        try parts[index].decrypting { try $0.reader(for: .opened(file(at: index)), job: job).file(job: job) }
    }

    private func file(at index: Int) throws -> OpenFile {
        guard let file = try files[index] ?? parts[index].openIfCurrent() else {
            throw AtRestError(.notFound, "\(quoted(parts[index].name)) was replaced or deleted while it was being read")
        }
        return file
    }
}

/// The plaintext of several parts as one.
private final class JoinedParts: RandomAccessBytes {
    /// Each keeps buffers, and perhaps a descriptor.
    private static let mostReady: Int = 4

    private let file: OpenedFile
    private let ready = Locked<[Int: any RandomAccessBytes]>([:])

    init(_ file: OpenedFile) {
        self.file = file
    }

    var length: Int64 { file.size }

    func read(into buffer: ByteBuffer, at offset: Int64, job: Job) throws {
        let wanted = offset..<offset + Int64(buffer.count)
        var rest = buffer
        var index = indexOfPart(holding: offset)
        while !rest.isEmpty {
            let own = file.parts[index].part.ownRange(of: wanted)
            try bytes(ofPart: index, job: job).read(into: rest.prefix(own.count), at: own.lowerBound, job: job)
            rest = rest.dropFirst(own.count)
            index += 1
        }
    }

    private func indexOfPart(holding offset: Int64) -> Int {
        var candidates = file.parts.indices
        while candidates.count > 1 {
            let middle = candidates.lowerBound + candidates.count / 2
            let isBefore = offset < file.parts[middle].part.range.lowerBound
            candidates = isBefore ? candidates.lowerBound..<middle : middle..<candidates.upperBound
        }
        return candidates.lowerBound
    }

    private func bytes(ofPart index: Int, job: Job) throws -> any RandomAccessBytes {
        if let known = ready.withValue({ $0[index] }) { return known }
        let bytes = try file.bytes(ofPart: index, job: job)
        ready.withValue { ready in
            let farthest = ready.keys.max { abs($0 - index) < abs($1 - index) }
            if let farthest, ready.count >= Self.mostReady { ready[farthest] = nil }
            ready[index] = bytes
        }
        return bytes
    }
}
