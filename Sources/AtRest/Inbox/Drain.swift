import Foundation

/// One pass over the inbox. Each step can be repeated, and a receipt in the catalog says that an item is in, so neither
/// a kill nor a second drain loses or doubles one.
final class Drain {
    /// What the app's own closures throw, which is never the item's fault.
    private struct AppError: Error {
        let error: any Error
    }

    private static let verdicts: [AtRestError.Code] = [.damaged, .wrongKey, .invalidArgument, .limitExceeded]

    private let inbox: VaultInbox
    private let findKey: VaultInbox.KeyFinder?
    private let job: Job
    private var identities: [UInt32: AgeIdentity] = [:]
    private var report: VaultInbox.Report = VaultInbox.Report()

    private var state: VaultState { inbox.state }

    init(inbox: VaultInbox, findKey: VaultInbox.KeyFinder?, job: Job) {
        (self.inbox, self.findKey, self.job) = (inbox, findKey, job)
    }

    func run() throws -> VaultInbox.Report {
        try state.gate.admit()
        let (items, strangers) = try InboxItem.all(in: state.folder)
        let sizes = try items.map {
            try
                (Files.status(of: $0[.plaintext], followingLinks: false)
                ?? Files.status(of: $0[.data], followingLinks: false))?.size ?? 0
        }
        try job.begin(total: sizes.reduce(0) { min($0 + min($1, 1 << 50), 1 << 60) })
        for (item, size) in zip(items, sizes) {
            try carryingOn(after: item.id) { try take(item) }
            try job.advance(by: Int(clamping: min(size, 1 << 50)))
        }
        for name in strangers { try carryingOn(after: name) { try dismiss(name) } }
        try job.end()
        return report
    }

    /// An item that the system or the app refuses stays where it is, and blocks no other.
    private func carryingOn(after name: String, _ body: () throws -> Void) throws {
        do {
            try body()
        } catch let failure as AppError {
            try job.checkCancellation()
            postpone(name, because: (failure.error as? AtRestError)?.message ?? failure.error.localizedDescription)
        } catch let error as AtRestError where [.io, .unsupported, .notFound].contains(error.code) {
            try state.gate.admit()
            postpone(name, because: error.message)
        }
    }

    private func postpone(_ name: String, because message: String) {
        report.postponed.append(VaultReport.Problem(item: "inbox item \(quoted(name))", message: message))
    }

    private func take(_ item: InboxItem) throws {
        guard try !hasReceipt(item) else { return try finish(item) }
        if let part = try item.unfinishedPart() {
            // A kill may have come between the parts of an item that was being set aside or restored.
            return try item.isPartlyRejected() ? () : removeIfAbandoned(item[part])
        }
        let identities = try currentIdentities()
        var (envelope, file): (Envelope?, NewFile?)
        do {
            let opened = try openEnvelope(of: item, with: identities)
            envelope = opened
            file = try prepare(item, envelope: opened)
        } catch let error as AtRestError where Self.verdicts.contains(error.code) || error.code == .notFound {
            return try reject(item, named: envelope?.name, because: error)
        }
        if let file { try commit(file, as: item) }
    }

    private func openEnvelope(of item: InboxItem, with identities: [AgeIdentity]) throws -> Envelope {
        let path = try item[item.has(.drop) ? .drop : .claim]
        try requireFile(path, "its envelope")
        let file = Data(try ByteInput.file(atPath: path).readKeyFile(limits: state.limits).buffer)
        do {
            return try Envelope(opening: file, of: item, with: identities, limits: state.limits)
        } catch let error as AtRestError where error.code == .unsupported {
            throw AtRestError(.damaged, error.message)
        }
    }

    /// Moves the data into `files/`, and verifies it there. Nil while its key is not known.
    private func prepare(_ item: InboxItem, envelope: Envelope) throws -> NewFile? {
        var (keys, context) = (envelope.key.map { [TinkKey(material: $0)] } ?? [], item.context)
        var hint: String?
        if keys.isEmpty {
            let download = VaultInbox.EncryptedDownload(name: envelope.name, metadata: envelope.metadata)
            guard let found = try Result(catching: { try findKey?(download) }).mapError(AppError.init).get() else {
                report.waiting.append(download)
                return nil
            }
            (keys, context) = (found.keyset.enabledKeys, found.associatedData)
            hint = found.keyset.hintAtUntriedKeys
        }
        if let key = envelope.key, try item.has(.plaintext), try !item.has(.data),
            try Files.status(of: item.destination) == nil
        {
            try requireFile(item[.plaintext], "its download")
            do {
                try item.encrypt(.file(atPath: item[.plaintext]), key: key, job: Job(parent: job))
            } catch let error as AtRestError where error.code == .alreadyExists {}
        }
        try state.folder.ensure(.files)
        try Files.move(item[.data], to: item.destination)
        try requireFile(item.destination, "its data")
        var file = try NewFile(
            verifying: item.destination, name: envelope.name, id: item.fileID, isCache: false, keys: keys, hint: hint,
            context: context,
            job: Job(parent: job))
        file.metadata = envelope.metadata
        try SystemCalls.protect(item.destination, like: state.folder[.files])
        try OpenFile(item.destination, .read).sync()
        try Folders.sync(state.folder[.files])
        return file
    }

    private func commit(_ file: NewFile, as item: InboxItem) throws {
        // Only for its pruning: a cache file that is gone does not keep its name.
        _ = try state.files.info(named: file.record.name)
        let name: String? = try state.write { transaction in
            // Another drain may have taken it in, or set it aside.
            guard try Files.status(of: item.destination) != nil,
                try transaction.execute("INSERT OR IGNORE INTO receipt(id) VALUES (?)", [item.fileID]) == 1
            else { return nil }
            var file = file
            file.record.name = try Self.freeName(like: file.record.name, in: transaction)
            try file.save(in: transaction)
            return file.record.name
        }
        if let name {
            report.arrivals.append(.init(name: name, requestedName: file.record.name, metadata: file.metadata ?? [:]))
            try item.remove()
        } else if try hasReceipt(item) {
            try finish(item)
        }
    }

    /// For an item that some drain has taken in. A slower one may have put its data back after the file was deleted.
    private func finish(_ item: InboxItem) throws {
        if try Files.status(of: item.destination) != nil,
            try state.rows("SELECT 1 FROM file WHERE id = ?", [item.fileID]).isEmpty
        {
            try Files.remove(item.destination)
        }
        try item.remove()
    }

    /// In a transaction, so that no other drain can be taking the item in meanwhile.
    private func reject(_ item: InboxItem, named name: String?, because error: AtRestError) throws {
        let isRejected = try state.write { transaction in
            guard try transaction.first(Int.self, Self.receipt, [item.fileID]) == nil,
                try InboxItem.Part.allCases.contains(where: item.has)
            else { return false }
            try item.setAside()
            return true
        }
        guard isRejected else { return }
        report.rejected.append(
            VaultReport.Problem(item: "inbox item \(quoted(name ?? item.id))", message: error.message))
    }

    private func dismiss(_ stranger: String) throws {
        if stranger.hasPrefix(".atrest-") { return try removeIfAbandoned(state.folder[.inbox, stranger]) }
        // Such as .DS_Store.
        guard !stranger.hasPrefix(".") else { return }
        try InboxItem.setAside(stranger, in: state.folder)
        report.rejected.append(
            VaultReport.Problem(item: "inbox item \(quoted(stranger))", message: "AtRest did not write it"))
    }

    private func removeIfAbandoned(_ path: String) throws {
        guard !state.isLight, let status = try Files.status(of: path, followingLinks: false),
            -status.modified.timeIntervalSinceNow > Sweeper.patience,
            // The clock may have jumped.
            try !WriteMarker.all(in: state.folder).contains(where: \.isWriterAlive)
        else { return }
        try Folders.removeTree(path)
    }

    private func requireFile(_ path: String, _ role: String) throws {
        let kind = try Files.status(of: path, followingLinks: false)?.kind
        guard kind == .file else {
            throw AtRestError(.damaged, "\(role) is \(kind == nil ? "missing" : "not a regular file")")
        }
    }

    private static let receipt: String = "SELECT 1 FROM receipt WHERE id = ?"

    private func hasReceipt(_ item: InboxItem) throws -> Bool { try !state.rows(Self.receipt, [item.fileID]).isEmpty }

    /// Newest first. It is asked for each item, since a rotation may have come in between.
    private func currentIdentities() throws -> [AgeIdentity] {
        try state.keys.current().keyring.rootKeys.keys.sorted(by: >).map { version in
            let identity = try identities[version] ?? inbox.identity(version: version)
            identities[version] = identity
            return identity
        }
    }

    /// "talk.mp4" becomes "talk (2).mp4".
    private static func freeName(like name: String, in transaction: SQLTransaction) throws -> String {
        let last = name.lastIndex(of: "/").map(name.index(after:)) ?? name.startIndex
        let dot = name[last...].dropFirst().lastIndex(of: ".") ?? name.endIndex
        var (candidate, number) = (name, 1)
        while try transaction.first(Int.self, "SELECT 1 FROM file WHERE name = ?", [candidate]) != nil {
            number += 1
            candidate = "\(name[..<dot]) (\(number))\(name[dot...])"
        }
        return candidate
    }
}
