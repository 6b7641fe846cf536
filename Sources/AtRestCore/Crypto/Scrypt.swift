import Foundation

/// scrypt (RFC 7914) over the system's PBKDF2, since Apple ships none. It is the one primitive that we write.
///
/// The loops use pointers and `while`, which are also what stays bearable in a debug build.
package enum Scrypt {
    private typealias Words = UnsafeMutablePointer<UInt32>

    package static func derive(passphrase: SecretBytes, salt: Data, logN: Int, r: Int, p: Int, count: Int) throws
        -> SecretBytes
    {
        let tooLarge = AtRestError(.io, "there is not enough memory for scrypt with work factor \(logN)")
        guard (1...32).contains(logN), (1...1 << 12).contains(r), (1...1 << 10).contains(p) else { throw tooLarge }
        let size = 128 * r
        let rounds = 1 << logN
        // Not ByteBuffer, which would trap when there is no such memory.
        guard let memory = malloc(size * (rounds + 2)) else { throw tooLarge }
        defer {
            Crypto.wipe(UnsafeMutableRawBufferPointer(start: memory, count: size * (rounds + 2)))
            free(memory)
        }
        let blocks = ByteBuffer(count: size * p)
        blocks.fill(
            from: try Crypto.pbkdf2(.sha256, secret: passphrase, salt: salt, iterations: 1, count: size * p).buffer)
        // Every supported system is little-endian, as the format is.
        let table = memory.bindMemory(to: UInt32.self, capacity: size * (rounds + 2) / 4)
        for start in stride(from: 0, to: blocks.count, by: size) {
            let block = blocks[start..<start + size]
            ByteBuffer(borrowing: UnsafeMutableRawBufferPointer(start: table, count: size)).fill(from: block)
            let result = mix(table, r: r, rounds: rounds)
            block.fill(from: ByteBuffer(borrowing: UnsafeMutableRawBufferPointer(start: result, count: size)))
        }
        var mixed = Data(blocks)
        defer { mixed.wipe() }
        return try Crypto.pbkdf2(.sha256, secret: passphrase, salt: mixed, iterations: 1, count: count)
    }

    /// ROMix, from the first block of `table`. Returns where the result is.
    private static func mix(_ table: Words, r: Int, rounds: Int) -> Words {
        let words = 32 * r
        var round = 0
        while round < rounds {
            blockMix(table + round &* words, into: table + (round &+ 1) &* words, r: r)
            round &+= 1
        }
        var current = table + rounds &* words
        var next = table + (rounds &+ 1) &* words
        while round > 0 {
            let other = table + (Int(current[words &- 16]) & (rounds &- 1)) &* words
            var index = 0
            while index < words {
                current[index] ^= other[index]
                index &+= 1
            }
            blockMix(current, into: next, r: r)
            swap(&current, &next)
            round &-= 1
        }
        return current
    }

    private static func blockMix(_ input: Words, into output: Words, r: Int) {
        var previous = input + (2 &* r &- 1) &* 16
        var index = 0
        while index < 2 &* r {
            let target = output + (index / 2 &+ (index & 1) &* r) &* 16
            salsa(previous, input + index &* 16, into: target)
            previous = target
            index &+= 1
        }
    }

    /// Salsa20/8 of `a` XOR `b`.
    @inline(__always)
    private static func salsa(_ a: Words, _ b: Words, into out: Words) {
        var x0 = a[0] ^ b[0]
        var x1 = a[1] ^ b[1]
        var x2 = a[2] ^ b[2]
        var x3 = a[3] ^ b[3]
        var x4 = a[4] ^ b[4]
        var x5 = a[5] ^ b[5]
        var x6 = a[6] ^ b[6]
        var x7 = a[7] ^ b[7]
        var x8 = a[8] ^ b[8]
        var x9 = a[9] ^ b[9]
        var x10 = a[10] ^ b[10]
        var x11 = a[11] ^ b[11]
        var x12 = a[12] ^ b[12]
        var x13 = a[13] ^ b[13]
        var x14 = a[14] ^ b[14]
        var x15 = a[15] ^ b[15]
        out[0] = x0
        out[1] = x1
        out[2] = x2
        out[3] = x3
        out[4] = x4
        out[5] = x5
        out[6] = x6
        out[7] = x7
        out[8] = x8
        out[9] = x9
        out[10] = x10
        out[11] = x11
        out[12] = x12
        out[13] = x13
        out[14] = x14
        out[15] = x15
        var doubleRound = 0
        while doubleRound < 4 {
            quarter(&x0, &x4, &x8, &x12)
            quarter(&x5, &x9, &x13, &x1)
            quarter(&x10, &x14, &x2, &x6)
            quarter(&x15, &x3, &x7, &x11)
            quarter(&x0, &x1, &x2, &x3)
            quarter(&x5, &x6, &x7, &x4)
            quarter(&x10, &x11, &x8, &x9)
            quarter(&x15, &x12, &x13, &x14)
            doubleRound &+= 1
        }
        add(x0, x1, x2, x3, to: out)
        add(x4, x5, x6, x7, to: out + 4)
        add(x8, x9, x10, x11, to: out + 8)
        add(x12, x13, x14, x15, to: out + 12)
    }

    @inline(__always)
    private static func quarter(_ a: inout UInt32, _ b: inout UInt32, _ c: inout UInt32, _ d: inout UInt32) {
        b ^= rotate(a &+ d, 7)
        c ^= rotate(b &+ a, 9)
        d ^= rotate(c &+ b, 13)
        a ^= rotate(d &+ c, 18)
    }

    @inline(__always)
    private static func rotate(_ word: UInt32, _ count: UInt32) -> UInt32 { word &<< count | word &>> (32 &- count) }

    @inline(__always)
    private static func add(_ a: UInt32, _ b: UInt32, _ c: UInt32, _ d: UInt32, to out: Words) {
        out[0] &+= a
        out[1] &+= b
        out[2] &+= c
        out[3] &+= d
    }
}
