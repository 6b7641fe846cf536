import Foundation

/// The files of one commit, and what has been written of them. It is packed, since there may be 100,000.
final class FileBatch: Sendable {
    /// What a file's row needs besides its key and header.
    private struct Facts {
        let storedSize: Int64
        let modified: Date?
        /// In `State.types`.
        let typeIndex: UInt8
    }

    private struct State {
        /// For each file, its key material and then its header.
        let secrets: ByteBuffer
        var facts: [Facts?]
        var types: [FileType] = []
        /// The only file, when its key is someone else's.
        var adopted: NewFile?
    }

    private static let idSize: Int = 16
    private static let materialSize: Int = 32
    private static let secretsSize: Int = materialSize + 40

    /// In NFC, and distinct.
    let names: [String]
    let isCache: Bool
    private let partPath: String
    private let ids: ByteBuffer
    private let state: Locked<State>

    init(names: [String], isCache: Bool, in folder: VaultFolder, limits: Limits) throws {
        self.names = try names.map { try $0.asStoredName(limits: limits) }
        var seen: Set<String> = []
        for name in self.names where !seen.insert(name).inserted {
            throw AtRestError(.invalidArgument, "two files would both be named \(quoted(name))")
        }
        self.isCache = isCache
        partPath = folder[isCache ? .cache : .files]
        ids = try Self.newIDs(count: names.count)
        let secrets = ByteBuffer(count: names.count * Self.secretsSize)
        state = Locked(State(secrets: secrets, facts: Array(repeating: nil, count: names.count)))
    }

    var indices: Range<Int> { names.indices }

    func id(at index: Int) -> String { Data(ids.dropFirst(index * Self.idSize).prefix(Self.idSize)).hexDigits }

    func slot(at index: Int) -> FileSlot {
        let id = id(at: index)
        return FileSlot(name: names[index], id: id, isCache: isCache, path: FilePaths.joining(partPath, id))
    }

    /// For a file under `TinkKey(material:)`, with its id as context.
    func noteWritten(at index: Int, material: SecretBytes, stream: StoredStream, type: FileType, modified: Date?) {
        state.withValue { state in
            let secrets = state.secrets.dropFirst(index * Self.secretsSize).prefix(Self.secretsSize)
            secrets.fill(from: material.buffer)
            stream.header.withBuffer { _ = secrets.dropFirst(Self.materialSize).fill(from: $0) }
            let typeIndex = state.types.firstIndex(of: type) ?? state.types.count
            if typeIndex == state.types.count { state.types.append(type) }
            state.facts[index] = Facts(storedSize: stream.size, modified: modified, typeIndex: UInt8(typeIndex))
        }
    }

    func noteAdopted(_ file: NewFile) { state.withValue { $0.adopted = file } }

    func isWritten(at index: Int) -> Bool { state.withValue { $0.adopted != nil || $0.facts[index] != nil } }

    /// Nil when it has not been written.
    func file(at index: Int) -> NewFile? {
        state.withValue { state in
            guard let facts = state.facts[index] else { return state.adopted }
            let secrets = state.secrets.dropFirst(index * Self.secretsSize).prefix(Self.secretsSize)
            let slot = slot(at: index)
            let stream = StoredStream(
                key: TinkKey(material: SecretBytes(taking: secrets.prefix(Self.materialSize))),
                context: Data(slot.id.utf8), header: Data(secrets.dropFirst(Self.materialSize)), size: facts.storedSize)
            var file = NewFile(stream, in: slot, type: state.types[Int(facts.typeIndex)])
            file.modified = facts.modified
            return file
        }
    }

    /// Their first halves are sorted, which fills the catalog's pages one after another.
    private static func newIDs(count: Int) throws -> ByteBuffer {
        let ids = ByteBuffer(copying: try Crypto.randomData(count: count * idSize))
        let offsets = stride(from: 0, to: ids.count, by: idSize)
        for (offset, half) in zip(offsets, offsets.map(ids.bigEndian64).sorted()) {
            ids.setBigEndian64(half, at: offset)
        }
        return ids
    }
}
