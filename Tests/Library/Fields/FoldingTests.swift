import AtRestCore
import Foundation
import Testing

@testable import AtRestFields

@Suite struct FoldingTests {
    func fold(_ text: String, with folder: TextFolder) -> [UInt8] { text.withBuffer { [UInt8](folder.fold($0)) } }

    /// Stored tokens depend on this. The digests are from Python with Unicode 14.
    /// If a system changes it, folding needs a table of its own for what changed.
    @Test(arguments: [
        (TextFolding.standard, "71870801776411be"), (.ignoring(accents: true, kana: true), "ad21684b08cb9df8"),
    ])
    func everyScalarIsPinned(folding: TextFolding, digest: String) throws {
        var all = Data()
        for start in stride(from: UInt32(0), to: 0x110000, by: 256) {
            var text = String.UnicodeScalarView()
            for value in start..<start + 256 { if let scalar = Unicode.Scalar(value) { text += [scalar, "\n"] } }
            all += folding.apply(to: String(text)).utf8
        }
        #expect(try Crypto.sha256(all).prefix(8).hexDigits == digest)
    }

    @Test(.needsProcesses) func itAgreesWithPython() throws {
        var generator = SeededGenerator(state: 6)
        let known = (UInt32(0x20)..<0x30000).compactMap(Unicode.Scalar.init).filter {
            $0.properties.age.map { $0.major <= 13 } == true
        }
        let changing = known.filter {
            $0.properties.changesWhenNFKCCaseFolded || $0.properties.canonicalCombiningClass.rawValue > 0
        }
        let tricky = Array(
            "aeıİßẞΣǰᾳｶﾞﾊﾟかカ\u{3099}\u{301}\u{323}\u{345}\u{1112}\u{1161}\u{11AB}하ㅎㅏ\u{B47}\u{B3E}\u{FEFF}ﷺ"
                .unicodeScalars)
        let texts =
            changing.map { String($0) }
            + (0..<5000).map { _ in
                String(
                    String.UnicodeScalarView(
                        (0..<4).compactMap { _ in
                            [known, changing, tricky, tricky].randomElement(using: &generator)?.randomElement(
                                using: &generator)
                        }))
            }
        let script = """
            import sys, unicodedata as u
            text = sys.stdin.buffer.read().decode()
            sys.stdout.buffer.write(u.normalize("NFKC", u.normalize("NFKD", text).casefold()).encode())
            """
        let expected = try python(script, input: texts.joined(separator: "\n").data).split(separator: 0x0A)
        let folder = TextFolder(.standard)
        #expect(expected.count == texts.count)
        #expect(
            zip(texts, expected).filter { fold($0, with: folder) != Array($1) }.prefix(5).map {
                $0.0.unicodeScalars.map(\.value)
            } == [])
    }

    @Test func optionsAndLaterScalars() {
        let folder = TextFolder(.ignoring(accents: true, kana: true))
        for (text, folded) in [
            ("JOSÉ Łøw", "jose low"), ("ﾀﾛｳ ガ", "たろう が"), ("कि", "कि"), ("İı", "ii"),
            ("A\u{A7CB}\u{1E030}", "a\u{A7CB}\u{1E030}"),
        ] {
            #expect(fold(text, with: folder) == Array(folded.utf8))
        }
        #expect(fold("É", with: TextFolder(.verbatim)) == Array("É".utf8))
        #expect([0x41, 0xFF, 0xE3].withBuffer { String(decoding: folder.fold($0)) } == "a\u{FFFD}\u{FFFD}")
    }
}
