import Foundation

/// A bounds-checked window on memory. Slices share that memory, so hot paths need neither copies nor pointers.
///
/// Unchecked: a buffer is written by one thread at a time, which its users arrange.
@usableFromInline @frozen
package struct ByteBuffer: @unchecked Sendable {
    @usableFromInline
    final class Allocation {
        let memory: UnsafeMutableRawBufferPointer

        init(count: Int) {
            memory = .allocate(byteCount: max(count, 1), alignment: 16)
        }

        deinit {
            Crypto.wipe(memory)
            memory.deallocate()
        }
    }

    @usableFromInline let owner: Allocation?
    /// For the files that call a system API. Valid while this buffer is alive.
    @usableFromInline package let memory: UnsafeMutableRawBufferPointer

    @inlinable
    init(owner: Allocation?, memory: UnsafeMutableRawBufferPointer) {
        self.owner = owner
        self.memory = memory
    }

    /// New memory with undefined content, wiped when the last slice of it is released.
    package init(count: Int) {
        // Large ones start at a cache line. Asking the allocator for that is slow, and fragments glibc's heap.
        let slack = count < 1024 ? 0 : 48
        let allocation = Allocation(count: count + slack)
        let start = -Int(bitPattern: allocation.memory.baseAddress) & slack
        self.init(
            owner: allocation, memory: UnsafeMutableRawBufferPointer(rebasing: allocation.memory[start..<start + count])
        )
    }

    package init(copying bytes: some DataProtocol) {
        self.init(count: bytes.count)
        bytes.copyBytes(to: memory)
    }

    /// Several times as fast as the generic form, for a few bytes.
    package init(copying bytes: Data) {
        self.init(count: bytes.count)
        bytes.withUnsafeBytes(memory.copyMemory)
    }

    package init(copying bytes: [UInt8]) {
        self.init(count: bytes.count)
        bytes.withUnsafeBytes(memory.copyMemory)
    }

    /// Memory that someone else owns, and keeps alive for as long as the buffer is used.
    @inlinable
    package init(borrowing memory: UnsafeMutableRawBufferPointer) {
        self.init(owner: nil, memory: memory)
    }

    /// The same memory without a reference to its owner, so that slicing it costs no reference counting.
    /// The caller keeps the original alive.
    @inlinable
    package var borrowed: ByteBuffer { ByteBuffer(borrowing: memory) }

    package static let empty = ByteBuffer(count: 0)

    @inlinable
    package var count: Int { memory.count }
    @inlinable
    package var isEmpty: Bool { memory.isEmpty }

    @inlinable
    package subscript(index: Int) -> UInt8 {
        get {
            precondition(index >= 0 && index < count)
            return memory[index]
        }
        nonmutating set {
            precondition(index >= 0 && index < count)
            memory[index] = newValue
        }
    }

    @inlinable
    package subscript(range: Range<Int>) -> ByteBuffer {
        precondition(range.lowerBound >= 0 && range.upperBound <= count)
        return ByteBuffer(owner: owner, memory: UnsafeMutableRawBufferPointer(rebasing: memory[range]))
    }

    @inlinable
    package func prefix(_ length: Int) -> ByteBuffer { self[0..<min(length, count)] }
    @inlinable
    package func dropFirst(_ length: Int) -> ByteBuffer { self[min(length, count)..<count] }

    /// Copies as much of `source` as fits to the start, and returns how much that was.
    @discardableResult @inlinable
    package func fill(from source: ByteBuffer) -> Int {
        let part = source.prefix(count)
        withExtendedLifetime((self, part)) { memory.copyMemory(from: UnsafeRawBufferPointer(part.memory)) }
        return part.count
    }

    package func firstIndex(of byte: UInt8) -> Int? {
        withPointer { start in
            guard let start, let match = memchr(start, Int32(byte), count) else { return nil }
            return match - UnsafeMutableRawPointer(start)
        }
    }

    /// Where `needle` first occurs. Not in constant time.
    package func firstIndex(of needle: ByteBuffer) -> Int? {
        guard !needle.isEmpty else { return 0 }
        var start = 0
        while let found = dropFirst(start).firstIndex(of: needle[0]) {
            start += found
            if dropFirst(start).prefix(needle.count).hasSameBytes(as: needle) { return start }
            start += 1
        }
        return nil
    }

    /// Not in constant time, so not for secrets.
    package func hasSameBytes(as other: ByteBuffer) -> Bool {
        guard count == other.count, let left = memory.baseAddress, let right = other.memory.baseAddress else {
            return isEmpty && other.isEmpty
        }
        return withExtendedLifetime((self, other)) { memcmp(left, right, count) == 0 }
    }

    package var isAllZero: Bool { isEmpty || (self[0] == 0 && prefix(count - 1).hasSameBytes(as: dropFirst(1))) }

    @inlinable
    package func bigEndian32(at offset: Int) -> UInt32 {
        UInt32(bigEndian: self[offset..<offset + 4].memory.loadUnaligned(as: UInt32.self))
    }

    @inlinable
    package func setBigEndian32(_ value: UInt32, at offset: Int) {
        self[offset..<offset + 4].memory.storeBytes(of: value.bigEndian, as: UInt32.self)
    }

    @inlinable
    package func bigEndian64(at offset: Int) -> UInt64 {
        UInt64(bigEndian: self[offset..<offset + 8].memory.loadUnaligned(as: UInt64.self))
    }

    @inlinable
    package func setBigEndian64(_ value: UInt64, at offset: Int) {
        self[offset..<offset + 8].memory.storeBytes(of: value.bigEndian, as: UInt64.self)
    }

    /// For searching: one check and one load, whatever the alignment.
    @inlinable
    package func littleEndian<Word: FixedWidthInteger & BitwiseCopyable>(_ type: Word.Type, at offset: Int) -> Word {
        precondition(offset >= 0 && offset <= count &- MemoryLayout<Word>.size)
        return Word(littleEndian: memory.loadUnaligned(fromByteOffset: offset, as: Word.self))
    }

    /// Lends the eight bytes of a number.
    @inlinable
    package static func withBigEndian<Result>(_ value: UInt64, _ body: (ByteBuffer) throws -> Result) rethrows -> Result
    {
        var word = value.bigEndian
        return try withUnsafeMutableBytes(of: &word) { try body(ByteBuffer(borrowing: $0)) }
    }

    /// Bytes after the last whole word are left out.
    @inlinable
    package func forEachLittleEndian64(_ body: (UInt64) -> Void) {
        let memory = memory
        for word in 0..<memory.count / 8 {
            body(UInt64(littleEndian: memory.loadUnaligned(fromByteOffset: word &* 8, as: UInt64.self)))
        }
    }

    package func wipe() {
        withExtendedLifetime(self) { Crypto.wipe(memory) }
    }

    /// Lends the memory to a system call.
    @inlinable
    package func withPointer<Result>(_ body: (UnsafeMutablePointer<UInt8>?) throws -> Result) rethrows -> Result {
        defer { withExtendedLifetime(self) {} }
        return try body(memory.baseAddress?.assumingMemoryBound(to: UInt8.self))
    }
}

extension Data {
    package init(_ buffer: ByteBuffer) {
        self = buffer.withPointer { start in start.map { Data(bytes: $0, count: buffer.count) } ?? Data() }
    }

    /// Makes `count` bytes and lets `body` write them.
    package init(count: Int, filledBy body: (ByteBuffer) throws -> Void) rethrows {
        self.init(count: count)
        try withUnsafeMutableBytes { try body(ByteBuffer(borrowing: $0)) }
    }

    package mutating func append(_ buffer: ByteBuffer) {
        buffer.withPointer { if let start = $0 { append(start, count: buffer.count) } }
    }

    /// Lends the bytes, for reading only.
    @inlinable
    package func withBuffer<Result>(_ body: (ByteBuffer) throws -> Result) rethrows -> Result {
        try withUnsafeBytes { try body(ByteBuffer(borrowing: UnsafeMutableRawBufferPointer(mutating: $0))) }
    }

    /// Overwrites this copy of the bytes. Other copies, which Swift may have made, are out of reach.
    package mutating func wipe() {
        withUnsafeMutableBytes { Crypto.wipe($0) }
    }
}

extension [UInt8] {
    @inlinable
    package init(_ buffer: ByteBuffer) {
        self = withExtendedLifetime(buffer) { [UInt8](buffer.memory) }
    }

    @inlinable
    package mutating func append(_ buffer: ByteBuffer) {
        withExtendedLifetime(buffer) { append(contentsOf: buffer.memory) }
    }

    /// Lends the bytes, for reading only.
    @inlinable
    package func withBuffer<Result>(_ body: (ByteBuffer) throws -> Result) rethrows -> Result {
        try withUnsafeBytes { try body(ByteBuffer(borrowing: UnsafeMutableRawBufferPointer(mutating: $0))) }
    }
}

extension String {
    /// Bytes that are not UTF-8 become U+FFFD.
    @inlinable
    package init(decoding buffer: ByteBuffer) {
        self = withExtendedLifetime(buffer) { String(decoding: buffer.memory, as: UTF8.self) }
    }

    /// Lends the UTF-8, for reading only.
    @inlinable
    package func withBuffer<Result>(_ body: (ByteBuffer) throws -> Result) rethrows -> Result {
        var text = self
        return try text.withUTF8 {
            try body(ByteBuffer(borrowing: UnsafeMutableRawBufferPointer(mutating: UnsafeRawBufferPointer($0))))
        }
    }
}

extension UUID {
    /// Lends the 16 bytes, for reading only.
    @inlinable
    package func withBuffer<Result>(_ body: (ByteBuffer) throws -> Result) rethrows -> Result {
        try withUnsafeBytes(of: uuid) { try body(ByteBuffer(borrowing: UnsafeMutableRawBufferPointer(mutating: $0))) }
    }
}
