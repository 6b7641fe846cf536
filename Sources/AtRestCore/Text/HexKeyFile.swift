import Foundation

extension SecretBytes {
    /// Reads a key written in hex digits of either case. Comments, blank lines and surrounding spaces are ignored.
    public static func loadHex(from input: ByteInput, limits: Limits = Limits()) throws -> SecretBytes {
        let entries = try TextFile(input.readKeyFile(limits: limits), named: input.name).entries
        guard let entry = entries.first else { throw AtRestError(.invalidArgument, "\(input.name) holds no key") }
        if let extra = entries.dropFirst().first {
            throw AtRestError(
                .invalidArgument, "\(input.name) has more text on line \(extra.lineNumber), so the key is ambiguous",
                hint: "put all of the key's hex digits on one line")
        }
        guard var data = Data(hexDigits: entry.text) else {
            throw AtRestError(
                .invalidArgument, "line \(entry.lineNumber) of \(input.name) is not an even number of hex digits")
        }
        defer { data.wipe() }
        return SecretBytes(data)
    }

    /// Writes the key as a line of hex digits, but never over an existing file. Whoever reads it has the key.
    public func insecureExportHex(to output: ByteOutput) throws {
        try output.neverReplacing.write(SecretBytes(utf8Of: insecureExport().hexDigits + "\n").buffer)
    }
}
