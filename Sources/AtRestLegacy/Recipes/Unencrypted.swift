extension LegacyFormat {
    /// Data in the clear, so that it can be migrated in the same way.
    public static let unencrypted = LegacyFormat(Unencrypted())
}

struct Unencrypted: Recipe {
    /// There is no key that could be wrong.
    var provesContent: Bool { true }
    func isBase64(_ sample: ByteBuffer) -> Bool { false }

    func readings(of input: LegacyInput) throws -> [[Reading]] {
        guard let bytes = input.seekable else {
            throw AtRestError(.unsupported, "\(input.name) is a pipe or device, which cannot be read twice")
        }
        return [[Reading(bytes: bytes)]]
    }
}
