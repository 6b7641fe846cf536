import AtRestCore
import Foundation

/// A field without its Swift type. It lends each thread a cipher that is already keyed.
package final class FieldCore: Sendable {
    private struct Pool {
        var idle: [FieldCipher] = []
        /// Goes up when the keys are taken back, so that a cipher that was out is not kept either.
        var generation: Int = 0
    }

    package let spec: FieldSpec
    package let keys: FieldKeys
    /// The rank that was last given out, and whether it was beside the one before. Only a hint for the next search.
    let lastPlace = Locked<(rank: Int64, isInRun: Bool)>((-1, false))
    private let pool = Locked(Pool())

    init(_ spec: FieldSpec, keys: FieldKeys) {
        self.spec = spec
        self.keys = keys
        keys.supervisor?.register(self) { field, interruption in
            if interruption.withdrawsKeys {
                field.pool.withValue { pool in
                    pool.idle = []
                    pool.generation += 1
                }
            }
            return true
        }
    }

    func withCipher<Result>(_ body: (FieldCipher) throws -> Result) rethrows -> Result {
        let (idle, generation) = pool.withValue { ($0.idle.popLast(), $0.generation) }
        let cipher = idle ?? FieldCipher(spec, keys: keys)
        defer {
            cipher.wipe()
            pool.withValue { pool in
                if pool.generation == generation, pool.idle.count < 8 { pool.idle.append(cipher) }
            }
        }
        return try body(cipher)
    }

    /// For work on many values.
    func job() -> Job { Job(allowsThreads: keys.supervisor?.allowsThreads ?? true) }

    func seal(_ value: Plain?, row: RowID?) throws -> SealedValue {
        guard let value else { return .null }
        return try withCipher { cipher in
            let key = try cipher.currentKey()
            let tokens = try cipher.tokens(of: value, under: key)
            let ciphertext = try withBytes(of: row) { Data(try cipher.seal(value, row: $0, under: key)) }
            return SealedValue(ciphertext: ciphertext, exactToken: tokens.exact, prefixToken: tokens.prefix)
        }
    }

    func open<Result>(_ ciphertext: Data, row: RowID?, _ body: (Plain, FieldCipher) throws -> Result) throws
        -> Result
    {
        try withCipher { cipher in
            let value = try withBytes(of: row) { row in try ciphertext.withBuffer { try cipher.open($0, row: row) } }
            return try body(value, cipher)
        }
    }

    private func withBytes<Result>(of row: RowID?, _ body: (ByteBuffer) throws -> Result) throws -> Result {
        guard row != nil || !spec.options.bindsRow else {
            throw AtRestError(
                .invalidArgument, "the values of \(quoted(spec.name)) are bound to their rows, and no row was given")
        }
        return try (row?.bytes ?? []).withBuffer(body)
    }
}
