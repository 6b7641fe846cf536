import AtRestCore
import Foundation

/// Derives native page keys from what the user gave. Shared by connections, so a passphrase is stretched once.
final class NativeKeys: Sendable {
    private let key: DatabaseKey
    private let options: DatabaseOptions
    private let stretched = Locked<[Data: SecretBytes]>([:])

    init(_ key: DatabaseKey, options: DatabaseOptions) {
        self.key = key
        self.options = options
    }

    var kind: NativeDescriptor.KeyKind {
        switch key.kind {
        case .raw: .raw
        case .passphrase, .passphraseBytes: .passphrase
        case .versioned: .versioned
        }
    }

    /// Throws unless the key and options can make a native database.
    func validate() throws {
        if case .raw(let bytes) = key.kind, bytes.count != 32 {
            throw AtRestError(
                .invalidArgument, "a native database takes a key of 32 bytes (64 hex digits), not \(bytes.count)",
                hint: "the longer forms are for SQLCipher's format")
        }
        if kind == .passphrase {
            try options.limits.check(scryptWorkFactor: options.scryptWorkFactor, of: "the database")
        }
    }

    func newDatabase(pageSize: Int) throws -> NativeDescriptor {
        try validate()
        return NativeDescriptor(
            keyKind: kind, workFactor: kind == .passphrase ? UInt8(options.scryptWorkFactor) : 0, pageSize: pageSize,
            salt: try Crypto.randomData(count: 16))
    }

    func currentKeyID() throws -> UInt32 {
        guard case .versioned(let source) = key.kind else { return 0 }
        return try source.currentVersion()
    }

    /// The page key for the descriptor's key id, and the key check that goes with it.
    func derive(for descriptor: NativeDescriptor) throws -> (key: SecretBytes, check: SecretBytes) {
        let info = Data("AtRest database page key".utf8) + descriptor.parameters
        let bytes = try Crypto.hkdf(.sha256, key: secret(for: descriptor), salt: descriptor.salt, info: info, count: 48)
        return (SecretBytes(taking: bytes.buffer.prefix(32)), SecretBytes(taking: bytes.buffer.dropFirst(32)))
    }

    /// Nil when our key is not the one that the descriptor was made with.
    func pageKey(for descriptor: NativeDescriptor) throws -> SecretBytes? {
        guard descriptor.keyKind == kind else { return nil }
        let (key, check) = try derive(for: descriptor)
        return check == SecretBytes(descriptor.keyCheck) ? key : nil
    }

    private func secret(for descriptor: NativeDescriptor) throws -> SecretBytes {
        switch key.kind {
        case .raw(let bytes):
            return bytes
        case .versioned(let source):
            guard let bytes = try source.key(version: descriptor.keyID) else {
                throw AtRestError(.keyMissing, "the database needs key version \(descriptor.keyID), which is not there")
            }
            guard bytes.count >= 32 else { throw AtRestError(.invalidArgument, "a key must have at least 32 bytes") }
            return bytes
        case .passphrase(let passphrase):
            return try stretch(passphrase.composed, for: descriptor)
        case .passphraseBytes(let bytes):
            return try stretch(bytes, for: descriptor)
        }
    }

    private func stretch(_ passphrase: SecretBytes, for descriptor: NativeDescriptor) throws -> SecretBytes {
        let workFactor = Int(descriptor.workFactor)
        try options.limits.check(scryptWorkFactor: workFactor, of: "the database")
        return try stretched.withValue { cache in
            let name = descriptor.salt + [descriptor.workFactor]
            if let known = cache[name] { return known }
            let bytes = try Crypto.scrypt(
                passphrase: passphrase, salt: descriptor.salt, logN: workFactor, r: 8, p: 1, count: 32)
            cache[name] = bytes
            return bytes
        }
    }
}
