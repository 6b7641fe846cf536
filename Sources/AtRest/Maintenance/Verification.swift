import Foundation

/// One pass of `Vault.verify()`, in which each item notes what it finds.
final class Verification {
    let job: Job
    var report = VaultReport()
    private let folder: VaultFolder

    init(folder: VaultFolder, job: Job) {
        self.folder = folder
        self.job = job
    }

    /// Notes the damage that `body` runs into, and carries on.
    func examine(_ item: @autoclosure () -> String, _ body: () throws -> Void) throws {
        do {
            try body()
        } catch let error as AtRestError where error.isAboutOneItem {
            report.problems.append(VaultReport.Problem(item: item(), message: error.message))
        }
    }

    func examine(_ item: String, database: DatabaseFile) throws {
        try examine(item) {
            let check: DatabaseReport
            do {
                check = try database.verify(job: Job(parent: job))
            } catch let error as AtRestError where (error.underlyingError as? POSIXError)?.code == .EROFS {
                return report.unchecked.append(VaultReport.Problem(item: item, message: error.message))
            }
            report.unchecked += check.unchecked.map { VaultReport.Problem(item: item, message: $0) }
            guard !check.isIntact else { return }
            let pages = check.damagedPages.map { "page \($0) is not authentic, or is missing" }
            throw AtRestError(.damaged, (pages + check.problems).prefix(5).joined(separator: "; "))
        }
    }

    /// The paths are relative to the vault. Those that have gone since they were listed are passed over.
    func noteLeftovers(_ paths: [String]) throws {
        for path in paths where FilePaths.components(of: path).last != Folders.finderFile {
            let status = try Files.status(of: FilePaths.joining(folder.path, path), followingLinks: false)
            if status != nil { report.leftovers.append(path) }
        }
    }
}

extension AtRestError {
    /// As against the vault's state, or a process that has run out of descriptors or memory.
    fileprivate var isAboutOneItem: Bool {
        let cause = (underlyingError as? POSIXError)?.code ?? (underlyingError as? SQLiteError)?.systemError
        return [.damaged, .keyMissing, .io].contains(code) && ![.EMFILE, .ENFILE, .ENOMEM].contains(cause)
    }
}
