import Foundation

/// A plaintext that a stored item could have.
struct Reading {
    let bytes: any RandomAccessBytes
    /// What sets it apart from its rivals, for a message.
    var label: String = ""
}

/// What an error advises trying.
struct RecipeHints: Sendable {
    /// When no reading fits.
    var noFit: String?
    /// When several do, with different results.
    var manyFits: String?
}

/// How one family of formats is read.
protocol Recipe: Sendable {
    var isAuthenticated: Bool { get }
    /// Whether a reading is known to be what was stored.
    var provesContent: Bool { get }

    var hints: RecipeHints { get }

    /// Whether an input that starts like this is to be decoded first.
    func isBase64(_ sample: ByteBuffer) -> Bool
    /// The readings that fit, in groups. The first group that has any decides, and those in one group are rivals.
    func readings(of input: LegacyInput) throws -> [[Reading]]
    /// It does not finish the output.
    func encrypt(_ input: LegacyInput, to output: any ByteSink) throws
}

extension Recipe {
    var isAuthenticated: Bool { false }
    var provesContent: Bool { isAuthenticated }

    var hints: RecipeHints { RecipeHints() }

    func isBase64(_ sample: ByteBuffer) -> Bool { Base64Stream.recognizes(sample) }

    func encrypt(_ input: LegacyInput, to output: any ByteSink) throws {
        throw AtRestError(.invalidArgument, "this format is only read, and never written")
    }
}

/// One that is a header, perhaps empty, and then only AES blocks.
protocol BlockRecipe: Recipe {
    /// Grouped as readings are. It looks at the header, and leaves it in the stream.
    func keys(for input: LegacyInput) throws -> BlockKeys
}

/// The keys to try on the blocks after a header.
struct BlockKeys {
    let groups: [[BlockKey]]
    var headerSize: Int = 0

    /// Nil when there is a choice.
    var only: BlockKey? { groups.joined().count == 1 ? groups.joined().first : nil }

    func readings(of source: any RandomAccessBytes, from input: LegacyInput) throws -> [[Reading]] {
        try groups.map { keys in
            try keys.compactMap { key in
                let blocks = Int64(headerSize)..<source.length
                guard let file = try BlockFile(source, blocks: blocks, key: key, of: input) else { return nil }
                return Reading(bytes: file, label: key.label)
            }
        }
    }
}

extension BlockRecipe {
    func readings(of input: LegacyInput) throws -> [[Reading]] {
        try keys(for: input).readings(of: input.whole(), from: input)
    }
}
