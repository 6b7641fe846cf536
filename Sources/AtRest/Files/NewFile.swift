import Foundation

/// Which date a new file gets.
enum Dating {
    case now
    /// That of the input, if it is a regular file.
    case asInput
    case given(Date?)

    /// Nil for the time of the commit.
    func date(forCopyOf input: FileStatus?) -> Date? {
        switch self {
        case .now: nil
        case .asInput: input?.kind == .file ? input?.modified : nil
        case .given(let date): date
        }
    }
}

/// Where a new file's bytes are, and what it will be called.
struct FileSlot: Sendable {
    let name: String
    let id: String
    let isCache: Bool
    let path: String
}

/// A Tink stream on disk.
struct StoredStream: Sendable {
    let key: TinkKey
    let context: Data
    let header: Data
    let size: Int64

    var plaintextSize: Int64 { key.plaintextLength(fileSize: size) }

    /// `sample` is the start of the plaintext.
    func type(ofSample sample: Data) -> FileType { FileType(recognizing: sample, fileSize: plaintextSize) }

    /// Reads the sample back from the slot.
    func type(sampling slot: FileSlot) throws -> FileType {
        let reader = try Decryptor(key: key, associatedData: context).reader(for: .file(atPath: slot.path))
        return type(ofSample: try reader.read(at: 0, count: NewFile.sampleSize))
    }
}

extension NewFile {
    static let sampleSize: Int = 4096

    init(_ stream: StoredStream, in slot: FileSlot, type: FileType) {
        let size = stream.plaintextSize
        let part = FilePart(
            id: slot.id, key: stream.key.serialized.insecureExport(), context: stream.context, header: stream.header,
            storedSize: stream.size, range: 0..<size)
        self.init(record: FileRecord(name: slot.name, isCache: slot.isCache, size: size, parts: [part]), type: type)
    }

    /// Authenticates all of a Tink file that someone else wrote, under the first of the keys that fits.
    init(verifying slot: FileSlot, keys: [TinkKey], hint: String?, context: Data, job: Job) throws {
        for (number, key) in keys.enumerated() {
            let file = try OpenFile(slot.path, .read, named: "the encrypted file")
            let header = Data(try file.bytes(at: 0, count: key.headerSize))
            do {
                let decryptor = Decryptor(key: key, associatedData: context, hint: hint)
                try decryptor.decrypt(.opened(file), to: .nowhere, range: 0..<Int64.max, job: job)
            } catch let error as AtRestError where error.code == .wrongKey && number + 1 < keys.count {
                continue
            }
            let stream = StoredStream(key: key, context: context, header: header, size: file.status.size)
            self.init(stream, in: slot, type: try stream.type(sampling: slot))
            return
        }
        throw AtRestError(.keyMissing, "there is no key for the encrypted file")
    }
}

extension FileTable {
    /// Puts a file in the place of any of the same name.
    func save(_ file: NewFile) throws {
        if file.record.isCache { try requireNoKeptFile(named: file.record.name) }
        try delete(.named(file.record.name))
        try insert(file)
    }

    /// The cache does not see such a file, and would destroy it unawares.
    func requireNoKeptFile(named name: String) throws {
        guard try containsKeptFile(named: name) else { return }
        throw Self.isNotInCache(name)
    }

    static func isNotInCache(_ name: String) -> AtRestError {
        AtRestError(
            .alreadyExists, "\(quoted(name)) is not a cache file, so one cannot replace it", hint: "delete it first")
    }
}
