import Foundation

extension InboxItem {
    static func requireFile(_ path: String, _ role: String) throws {
        guard let kind = try Files.status(of: path, followingLinks: false)?.kind else {
            throw AtRestError.damage(.missing, "\(role) is missing")
        }
        guard kind == .file else { throw AtRestError.damage(.replaced, "\(role) is not a regular file") }
    }

    func openEnvelope(with identities: [AgeIdentity], limits: Limits) throws -> Envelope {
        let path = try self[has(.drop) ? .drop : .claim]
        try Self.requireFile(path, "its envelope")
        let file = Data(try ByteInput.file(atPath: path).readKeyFile(limits: limits).buffer)
        do {
            return try Envelope(opening: file, of: self, with: identities, limits: limits)
        } catch let error as AtRestError where error.code == .unsupported {
            throw AtRestError(.damaged, error.message)
        }
    }

    /// Throws as damage what a drain would reject it for, and moves nothing. A download's key is only the app's to know.
    func authenticate(with identities: [AgeIdentity], limits: Limits, job: Job) throws {
        guard try unfinishedPart() == nil else { return }
        var name = id
        do {
            let envelope = try openEnvelope(with: identities, limits: limits)
            name = envelope.name
            guard try !has(.plaintext) else { return }
            // In the order in which a drain moves it.
            guard let data = try OpenFile.readingIfPresent(self[.data]) ?? OpenFile.readingIfPresent(destination) else {
                throw AtRestError.damage(.missing, "its data is missing")
            }
            guard let key = envelope.key else { return }
            try Decryptor(key: TinkKey(material: key), associatedData: context)
                .decrypt(.opened(data), to: .nowhere, range: 0..<Int64.max, job: Job(parent: job))
        } catch let error as AtRestError where [.wrongKey, .invalidArgument, .limitExceeded].contains(error.code) {
            throw AtRestError.damage(.altered, error.message).about(.inboxItem(name))
        } catch let error as AtRestError where error.isDamage {
            throw error.about(.inboxItem(name))
        }
    }
}
