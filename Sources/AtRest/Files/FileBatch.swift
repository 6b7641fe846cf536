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

    /// How many hex digits its ids share. The other eight are each one's index.
    static let prefixLength: Int = 24

    private static let materialSize: Int = 32
    private static let secretsSize: Int = materialSize + 40

    /// In NFC, and distinct.
    let names: [String]
    let isCache: Bool
    let idPrefix: String
    private let partPath: String
    private let state: Locked<State>

    init(names: [String], isCache: Bool, in folder: VaultFolder, limits: Limits) throws {
        self.names = try names.map { try $0.asStoredName(limits: limits) }
        var seen: Set<String> = []
        for name in self.names where !seen.insert(name).inserted {
            throw AtRestError(.invalidArgument, "two files would both be named \(quoted(name))")
        }
        self.isCache = isCache
        partPath = folder[isCache ? .cache : .files]
        idPrefix = try Crypto.randomData(count: Self.prefixLength / 2).hexDigits
        let secrets = ByteBuffer(count: names.count * Self.secretsSize)
        state = Locked(State(secrets: secrets, facts: Array(repeating: nil, count: names.count)))
    }

    var indices: Range<Int> { names.indices }

    static func id(at index: Int, prefix: String) -> String {
        prefix + Data(count: 4) { $0.setBigEndian32(UInt32(truncatingIfNeeded: index), at: 0) }.hexDigits
    }

    func id(at index: Int) -> String { Self.id(at: index, prefix: idPrefix) }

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
}
