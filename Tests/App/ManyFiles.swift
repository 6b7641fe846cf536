import AtRest
import Foundation

/// Handles 20,000 files, some of them damaged, and prints resident pages and open descriptors every 2,000.
func manyFiles(in folder: URL) async throws {
    let identity = try AgeIdentity.generate()
    let keyset = try TinkKeyset.generate()
    let formats = [
        (try Encryptor(recipients: [identity.recipient]), Decryptor(identities: [identity])),
        (Encryptor(keyset: keyset), Decryptor(keyset: keyset)),
    ]
    let sealed = folder.appendingPathComponent("sealed")
    let plain = folder.appendingPathComponent("plain")
    for number in 1...20_000 {
        let (encryptor, decryptor) = formats[number % 2]
        let content = Data(count: number % 501 == 0 ? 3 << 20 : 1000)
        try await encryptor.encrypt(.data(content), to: .file(sealed))
        guard try await decryptor.reader(for: .file(sealed)).length == content.count else { exit(1) }
        // Every third attempt fails, with the other format's key.
        try? await (number % 3 == 0 ? formats[1 - number % 2].1 : decryptor).decrypt(.file(sealed), to: .file(plain))
        if number % 2000 == 0 {
            let pages = try String(contentsOfFile: "/proc/self/statm", encoding: .utf8).split(separator: " ")[1]
            print(pages, try FileManager.default.contentsOfDirectory(atPath: "/proc/self/fd").count)
        }
    }
}
