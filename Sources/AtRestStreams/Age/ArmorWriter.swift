import AtRestCore
import Foundation

/// age's text form: the whole file as strict PEM.
enum AgeArmor {
    static let begin = Data("-----BEGIN AGE ENCRYPTED FILE-----".utf8)
    static let end = Data("-----END AGE ENCRYPTED FILE-----".utf8)
    static let lineLength: Int = 64
    static let bytesPerLine: Int = 48

    static func isSpace(_ byte: UInt8) -> Bool { byte == 0x20 || byte == 0x09 || byte == 0x0A || byte == 0x0D }
}

final class ArmorWriter: ByteSink {
    private let output: any ByteSink
    /// Less than a line, between writes.
    private var pending = Data()

    init(_ output: any ByteSink) throws {
        self.output = output
        try (AgeArmor.begin + [0x0A]).withBuffer(output.write)
    }

    func write(_ buffer: ByteBuffer) throws {
        pending.append(buffer)
        let leftover = pending.count % AgeArmor.bytesPerLine
        try writeLines(pending.dropLast(leftover))
        pending = Data(Array(pending.suffix(leftover)))
    }

    func finish() throws {
        try writeLines(pending)
        try (AgeArmor.end + [0x0A]).withBuffer(output.write)
        try output.finish()
    }

    private func writeLines(_ bytes: Data) throws {
        guard !bytes.isEmpty else { return }
        var text = bytes.base64EncodedData(options: [.lineLength64Characters, .endLineWithLineFeed])
        if text.last != 0x0A { text.append(0x0A) }
        try text.withBuffer(output.write)
    }
}
