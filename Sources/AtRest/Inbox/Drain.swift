import Foundation

/// One pass over the inbox. Each step can be repeated, and a receipt in the catalog says that an item is in, so neither
/// a kill nor a second drain loses or doubles one.
final class Drain {
    /// What the app's own closures throw, which is never the item's fault.
    private struct AppError: Error {
        let error: any Error
    }

    private static let faultsOfAnItem: [AtRestError.Code] = [
        .damaged, .wrongKey, .invalidArgument, .limitExceeded, .notFound,
    ]

    private let inbox: VaultInbox
    private let findKey: VaultInbox.KeyFinder?
    private let job: Job
    private var identities: [UInt32: AgeIdentity] = [:]
    private var report = VaultInbox.Report()

    private var store: FileStore { inbox.store }

    init(inbox: VaultInbox, findKey: VaultInbox.KeyFinder?, job: Job) {
        self.inbox = inbox
        self.findKey = findKey
        self.job = job
    }

    func run() throws -> VaultInbox.Report {
        try store.lifecycle.admit()
        let (items, foreignNames) = try InboxItem.all(in: store.folder)
        // Anyone can write here, so the sizes are capped before they are added up.
        let sizes = try items.map { min(try $0.contentSize(), 1 << 40) }
        try job.begin(total: sizes.prefix(1 << 20).reduce(0, +))
        for (item, size) in zip(items, sizes) {
            try carryingOn(after: item.id) { try take(item) }
            try job.advance(by: Int(clamping: size))
        }
        for name in foreignNames { try carryingOn(after: name) { try dismiss(name) } }
        try job.end()
        return report
    }

    /// An item that the system or the app refuses stays where it is, and blocks no other.
    private func carryingOn(after name: String, _ body: () throws -> Void) throws {
        do {
            try body()
        } catch let failure as AppError {
            try job.checkCancellation()
            postpone(
                name, because: failure.error as? AtRestError ?? AtRestError(.io, failure.error.localizedDescription))
        } catch let error as AtRestError where [.io, .unsupported, .notFound].contains(error.code) {
            try store.lifecycle.admit()
            postpone(name, because: error)
        }
    }

    private func postpone(_ name: String, because error: AtRestError) {
        report.postponed.append(VaultReport.Problem(.inboxItem(name), error, remedy: .nothing))
    }

    private func take(_ item: InboxItem) throws {
        guard try !hasReceipt(item) else { return try finish(item) }
        if let part = try item.unfinishedPart() {
            // A kill may have come between the parts of an item that was being set aside or restored.
            if try !item.isPartlyRejected() { try removeIfAbandoned(item[part]) }
            return
        }
        let identities = try currentIdentities()
        var envelope: Envelope?
        let file: NewFile?
        do {
            let opened = try item.openEnvelope(with: identities, limits: store.limits)
            envelope = opened
            file = try prepare(item, envelope: opened)
        } catch let error as AtRestError where Self.faultsOfAnItem.contains(error.code) {
            return try reject(item, named: envelope?.name, because: error)
        }
        if let file { try commit(file, as: item) }
    }

    /// Moves the data into `files/`, and verifies it there. Nil while its key is not known.
    private func prepare(_ item: InboxItem, envelope: Envelope) throws -> NewFile? {
        let keys: [TinkKey]
        var context = item.context
        var hint: String?
        if let key = envelope.key {
            keys = [TinkKey(material: key)]
        } else {
            let download = VaultInbox.EncryptedDownload(name: envelope.name, metadata: envelope.metadata)
            guard let found = try askApp(forKeyOf: download) else {
                report.waiting.append(download)
                return nil
            }
            keys = found.keyset.enabledKeys
            context = found.associatedData
            hint = found.keyset.hintAtUntriedKeys
        }
        if let key = envelope.key, try item.has(.plaintext), try !item.has(.data),
            try Files.status(of: item.destination) == nil
        {
            try InboxItem.requireFile(item[.plaintext], "its download")
            do {
                try item.encrypt(.file(atPath: item[.plaintext]), key: key, job: Job(parent: job))
            } catch let error as AtRestError where error.code == .alreadyExists {
                // Another drain has been quicker.
            }
        }
        try store.folder.ensure(.files)
        try Files.move(item[.data], to: item.destination)
        try InboxItem.requireFile(item.destination, "its data")
        let slot = FileSlot(name: envelope.name, id: item.fileID, isCache: false, path: item.destination)
        var file = try NewFile(verifying: slot, keys: keys, hint: hint, context: context, job: Job(parent: job))
        file.metadata = envelope.metadata
        try SystemCalls.protect(item.destination, like: store.folder[.files])
        try OpenFile(item.destination, .read).sync(as: .barrier)
        try Folders.sync(store.folder[.files], as: .barrier)
        return file
    }

    private func askApp(forKeyOf download: VaultInbox.EncryptedDownload) throws -> (
        keyset: TinkKeyset, associatedData: Data
    )? {
        do {
            return try findKey?(download)
        } catch {
            throw AppError(error: error)
        }
    }

    private func commit(_ file: NewFile, as item: InboxItem) throws {
        try store.pruneIfGone(file.record.name)
        let name: String? = try store.catalog.write { tables in
            // Another drain may have taken it in, or set it aside.
            guard try Files.status(of: item.destination) != nil, try tables.receipts.insert(item.fileID) else {
                return nil
            }
            var file = file
            file.record.name = try Self.freeName(like: file.record.name) { name in
                try tables.files.contains(.named(name)) || inbox.stores.isInIndex(name)
            }
            try tables.files.save(file)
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
            try !store.catalog.read({ try $0.files.contains(id: item.fileID) })
        {
            try Files.remove(item.destination)
        }
        try item.remove()
    }

    /// In a transaction, so that no other drain can be taking the item in meanwhile.
    private func reject(_ item: InboxItem, named name: String?, because error: AtRestError) throws {
        let isRejected = try store.catalog.write { tables in
            guard try !tables.receipts.contains(item.fileID),
                try InboxItem.Part.allCases.contains(where: item.has)
            else { return false }
            try item.setAside()
            return true
        }
        guard isRejected else { return }
        report.rejected.append(VaultReport.Problem(.inboxItem(name ?? item.id), error, remedy: .nothing))
    }

    private func dismiss(_ name: String) throws {
        if name.hasPrefix(".atrest-") { return try removeIfAbandoned(store.folder[.inbox, name]) }
        // Such as .DS_Store.
        guard !name.hasPrefix(".") else { return }
        try InboxItem.setAside(name, in: store.folder)
        let error = AtRestError(.damaged, "AtRest did not write it")
        report.rejected.append(VaultReport.Problem(.inboxItem(name), error, remedy: .nothing))
    }

    private func removeIfAbandoned(_ path: String) throws {
        guard inbox.removesLeftovers, let status = try Files.status(of: path, followingLinks: false),
            -status.modified.timeIntervalSinceNow > FileSweeper.gracePeriod,
            // The clock may have jumped.
            try !WriteMarker.all(in: store.folder).contains(where: \.isWriterAlive)
        else { return }
        try Folders.removeTree(path)
    }

    private func hasReceipt(_ item: InboxItem) throws -> Bool {
        try store.catalog.read { try $0.receipts.contains(item.fileID) }
    }

    /// Newest first. It is asked for each item, since a rotation may have come in between.
    private func currentIdentities() throws -> [AgeIdentity] {
        try inbox.keys.versions().map { version in
            let identity = try identities[version] ?? inbox.keys.identity(version: version)
            identities[version] = identity
            return identity
        }
    }

    /// "talk.mp4" becomes "talk (2).mp4".
    private static func freeName(like name: String, isTaken: (String) throws -> Bool) throws -> String {
        let last = name.lastIndex(of: "/").map(name.index(after:)) ?? name.startIndex
        let dot = name[last...].dropFirst().lastIndex(of: ".") ?? name.endIndex
        func candidate(_ number: Int) -> String { number == 1 ? name : "\(name[..<dot]) (\(number))\(name[dot...])" }
        // Long strides find a free number, and halving them one that follows a taken one, however many those are.
        var taken = 0
        var free = 1
        while try isTaken(candidate(free)) {
            taken = free
            free += min(max(1, free / 4), 1 << 20)
        }
        while free - taken > 1 {
            let middle = (taken + free) / 2
            if try isTaken(candidate(middle)) { taken = middle } else { free = middle }
        }
        return candidate(free)
    }
}
