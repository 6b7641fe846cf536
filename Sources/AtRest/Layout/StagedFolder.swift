/// A folder that appears under its name with all of its content, or not at all.
final class StagedFolder {
    var path: String { name.path }
    private(set) var isInPlace: Bool = false
    private let name: DraftName
    private let destination: String
    /// A signal handler cannot remove a tree, so the signal waits until this object has.
    private let postponement = SignalCleanup.Postponement()

    /// `destination` must be absent or an empty folder.
    init(becoming destination: String) throws {
        self.destination = destination
        name = try DraftName(for: destination)
        try Folders.make(FilePaths.folder(of: path))
        // Its name need not be durable, since it gets another.
        try Files.attempt("create \(quoted(path))") { try Files.system.makeFolder(path) }
    }

    deinit {
        if !isInPlace { try? Folders.removeTree(path) }
    }

    /// Throws `alreadyExists` when someone else's folder got there first.
    func commit() throws {
        try Folders.sync(path, as: .barrier)
        try SignalCleanup.checkForSignal()
        // A rename replaces a folder only when that is empty.
        if try Folders.names(in: destination) == [Folders.finderFile] {
            try Files.remove(FilePaths.joining(destination, Folders.finderFile))
        }
        try Files.attempt("create \(quoted(destination))") {
            try Files.system.rename(path, to: destination, replacing: true)
        }
        isInPlace = true
        try AtRestError.completingChange { try Folders.sync(FilePaths.folder(of: destination)) }
    }
}
