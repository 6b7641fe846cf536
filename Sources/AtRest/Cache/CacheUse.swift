import Foundation

/// In which order cache files were read, and which were found gone. It reaches the catalog with the next write, so that a read
/// never has to be one.
final class CacheUse: Sendable {
    struct Notes {
        /// The number of each one's last read, by name.
        var reads: [String: Int] = [:]
        var readCount: Int = 0
        /// Names, by id.
        var gone: [String: String] = [:]
    }

    private struct State {
        var notes = Notes()
        var lastSave: ContinuousClock.Instant = .now
    }

    /// How much a kill can make the vault forget.
    private static let interval: Duration = .seconds(60)
    private static let capacity: Int = 10_000

    private let catalogFile: DatabaseFile?
    private let state = Locked(State())

    /// Without a file, nothing is written unasked.
    init(savingTo catalogFile: DatabaseFile?) {
        self.catalogFile = catalogFile?.withoutSpilling(busyTimeout: .seconds(1))
    }

    // A vault has no call that closes it, so nothing else can save what a program that only reads has noted.
    deinit { saveNow() }

    func noteRead(of name: String) {
        note { notes in
            notes.readCount += 1
            if notes.reads.count < Self.capacity || notes.reads[name] != nil { notes.reads[name] = notes.readCount }
        }
    }

    func noteGone(name: String, id: String) { note { $0.gone[id] = name } }

    func forget() { state.withValue { $0 = State() } }

    /// Writes the notes so far. They are kept until they are handed to `didCommit(_:)`.
    func save(in files: FileTable) throws -> Notes {
        let notes = state.withValue { $0.notes }
        for (id, name) in notes.gone { try files.deleteCacheFile(named: name, id: id) }
        let oldestFirst = notes.reads.sorted { $0.value < $1.value }
        for read in oldestFirst { try files.noteUse(of: read.key) }
        return notes
    }

    func didCommit(_ saved: Notes) {
        state.withValue { state in
            for (name, number) in saved.reads where state.notes.reads[name] == number { state.notes.reads[name] = nil }
            for id in saved.gone.keys { state.notes.gone[id] = nil }
            state.lastSave = .now
        }
    }

    private func note(_ change: (inout Notes) -> Void) {
        let isDue = state.withValue { state in
            change(&state.notes)
            guard state.lastSave.duration(to: .now) > Self.interval else { return false }
            state.lastSave = .now
            return true
        }
        if isDue, catalogFile != nil { WorkerPool.shared.start { self.saveNow() } }
    }

    /// On a connection of its own, which gives up soon. Nothing but the order of eviction is lost if it does.
    private func saveNow() {
        let notes = state.withValue { $0.notes }
        guard let catalogFile, !notes.reads.isEmpty || !notes.gone.isEmpty else { return }
        guard let saved = try? catalogFile.open().write({ try save(in: Tables(in: $0).files) }) else { return }
        didCommit(saved)
    }
}
