import Foundation

/// Keeps secrets out of a report. A file's name, a dictionary's key or a table's name can be one too.
struct Redaction {
    static let longestRemembered: Int = 256

    private let canaries: Canaries
    private let secrets: Needles
    private let shortSecrets: Needles
    private let scanner = TextScanner()

    init(canaries: Canaries, secrets: [[UInt8]]) {
        let all = Set(secrets).map { Needles.Needle(bytes: $0) }
        // A short one, such as a PIN, is too likely to be a part of some other file's name.
        self.canaries = canaries
        self.secrets = Needles(all.filter { $0.bytes.count >= 6 })
        shortSecrets = Needles(all.filter { $0.bytes.count < 6 })
    }

    /// A short word is too likely to be a part of an innocent name.
    static func needsRemembering(_ secret: ByteBuffer, rule: AuditRule) -> Bool {
        secret.count >= (secret.contains(anyOf: .digits) ? Needles.shortest : 6)
            && [.password, .secret, .token, .key, .pin, .urlCredentials, .personalData, .cardNumber].contains(rule)
    }

    /// Its public prefix, or else two characters of a long one, and its length.
    static func preview(of secret: ByteBuffer, publicBytes: Int) -> String {
        let text = String(decoding: secret)
        return "\(text.prefix(publicBytes > 0 ? publicBytes : text.count >= 16 ? 2 : 0))… (\(text.count) characters)"
    }

    func apply(to report: AuditReport) -> AuditReport {
        var report = report
        var known = [String: String]()
        func clean(_ text: inout String) {
            let cleaned = known[text] ?? redact(text)
            if known.count > 64 { known.removeAll() }
            known[text] = cleaned
            text = cleaned
        }
        for index in report.findings.indices {
            report.findings[index].location = redactShort(inNamesOf: report.findings[index].location)
            if let key = report.findings[index].remedy.range(of: " --key ") {
                report.findings[index].remedy.replaceSubrange(
                    key.lowerBound...,
                    with: redactShort(inNamesOf: String(report.findings[index].remedy[key.lowerBound...])))
            }
            for part in [\AuditFinding.root, \.path, \.location, \.preview, \.remedy] {
                clean(&report.findings[index][keyPath: part])
            }
        }
        report.unlisted = Dictionary(
            report.unlisted.map { (Unlisted(path: redact($0.path), rule: $0.rule), $1) }, uniquingKeysWith: +)
        for index in report.skipped.indices {
            for part in [\AuditReport.Skipped.root, \.path] { clean(&report.skipped[index][keyPath: part]) }
        }
        return report
    }

    /// Offsets and row numbers are ours, and give nothing away.
    private func redactShort(inNamesOf text: String) -> String {
        text.withBuffer { bytes in
            var hidden = IndexSet()
            shortSecrets.search(bytes) { _, range in
                let number = bytes.start(of: .digits, before: range.lowerBound)
                if !bytes.has("offset ", at: number - 7), !bytes.has("row ", at: number - 4) {
                    hidden.insert(integersIn: range)
                }
            }
            return Self.hiding(hidden, in: bytes)
        }
    }

    private static func hiding(_ hidden: IndexSet, in bytes: ByteBuffer) -> String {
        var result = ""
        var done = 0
        for range in hidden.rangeView {
            result += String(decoding: bytes[done..<range.lowerBound]) + "…"
            done = range.upperBound
        }
        return result + String(decoding: bytes.dropFirst(done))
    }

    private func redact(_ text: String) -> String {
        text.withBuffer { bytes in
            var hidden = IndexSet()
            canaries.search(bytes) { hidden.insert(integersIn: $1) }
            secrets.search(bytes) { hidden.insert(integersIn: $1) }
            // A key path or a file's name joins more to a secret than the rules allow around one.
            let cuts = (0..<bytes.count).filter { "./".utf8.contains(bytes[$0]) }.prefix(32)
            for (start, end) in [(0, bytes.count)] + cuts.flatMap({ [($0 + 1, bytes.count), (0, $0)] })
                + zip(cuts, cuts.dropFirst()).map({ ($0 + 1, $1) })
            where end - start >= 6 && (end - start == bytes.count || bytes.contains(anyOf: .digits + ByteSet("@"))) {
                scanner.scan(Text(bytes: bytes[start..<end])) { hit in
                    if hit.evidence != .lookalike, !hit.isNamed || !bytes[start..<end][hit.range].contains("…") {
                        hidden.insert(integersIn: start + hit.range.lowerBound..<start + hit.range.upperBound)
                    }
                }
            }
            return Self.hiding(hidden, in: bytes)
        }
    }
}
