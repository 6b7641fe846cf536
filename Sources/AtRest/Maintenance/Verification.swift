import Foundation

/// One pass of `Vault.verify()` or `Vault.doctor`, in which each item notes what it finds.
final class Verification {
    let job: Job
    /// A doctor changes no file, not even to recover from a crash. It also opens the inbox's items, and asks why the
    /// catalog does not know a file.
    let isDoctor: Bool
    var report = VaultReport()
    private let folder: VaultFolder

    init(folder: VaultFolder, isDoctor: Bool, job: Job) {
        self.folder = folder
        self.isDoctor = isDoctor
        self.job = job
    }

    /// Notes the damage that `body` runs into, and carries on.
    func examine(_ item: AtRestError.Item, _ body: () throws -> Void) throws {
        do {
            try body()
        } catch let error as AtRestError where error.isAboutOneItem {
            report.note(VaultReport.Problem(error.item ?? item, error))
        } catch let error as AtRestError where error.reason == .deleted {}
    }

    /// Throws the database's damage, and notes what could not be checked.
    func check(_ item: AtRestError.Item, database: DatabaseFile) throws {
        let part = Job(parent: job)
        let check: DatabaseReport
        do {
            check = try isDoctor ? DatabaseImage(of: database, job: part).check(job: part) : database.verify(job: part)
        } catch let error as AtRestError
            where (error.underlyingError as? POSIXError)?.code == .EROFS || (isDoctor && error.code == .busy)
        {
            return report.unchecked.append(VaultReport.Problem(unchecked: item, error.message))
        }
        report.unchecked += check.unchecked.map { VaultReport.Problem(unchecked: item, $0) }
        if let damage = check.damage { throw damage }
    }

    /// The paths are relative to the vault. Those that have gone since they were listed are passed over.
    func noteLeftovers(_ paths: [String]) throws {
        for path in paths where FilePaths.components(of: path).last != Folders.finderFile {
            let status = try Files.status(of: FilePaths.joining(folder.path, path), followingLinks: false)
            if status != nil { report.leftovers.append(path) }
        }
    }

    func note(_ unlisted: UnlistedPaths) throws {
        try noteLeftovers(unlisted.leftovers + (isDoctor ? [] : unlisted.withoutKey))
        if isDoctor { report.problems += try unlisted.problems(in: folder) }
    }
}

/// What is in one of the vault's folders, and not in its catalog.
struct UnlistedPaths {
    /// Unfinished writes, and foreign files.
    var leftovers: [String] = []
    /// Those that look like finished items of ours.
    var withoutKey: [String] = []

    /// Those that have gone since they were listed are passed over.
    func problems(in folder: VaultFolder) throws -> [VaultReport.Problem] {
        let present = try withoutKey.filter { try Files.status(of: FilePaths.joining(folder.path, $0)) != nil }
        return present.sorted().map(VaultReport.Problem.init(withoutKeyAt:))
    }
}

extension AtRestError {
    /// As against the vault's state, or a process that has run out of descriptors or memory.
    fileprivate var isAboutOneItem: Bool {
        let cause = (underlyingError as? POSIXError)?.code ?? (underlyingError as? SQLiteError)?.systemError
        return [.damaged, .keyMissing, .io].contains(code) && ![.EMFILE, .ENFILE, .ENOMEM].contains(cause)
    }
}
