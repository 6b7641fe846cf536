import AtRestCore

/// Whoever has a database in its keeping. It knows that the file exists and that the key is right, so any other finding
/// is damage, and the file is never replaced.
package protocol DatabaseOwner: Sendable {
    /// Whether the database has been created. A missing or empty file is then a loss, and is never made anew.
    var hasCreatedDatabase: Bool { get }
    /// What errors and diagnostics call it.
    var item: AtRestError.Item { get }
    /// Whether it may delete the database while others have it open, and put another in its place.
    var mayDelete: Bool { get }
    /// Whether the empty journal stays when a connection closes, which saves the next one a flush.
    var keepsEmptyJournal: Bool { get }
    /// Whether it is never flushed. A kill does it no harm, and a power cut may do any.
    var isDisposable: Bool { get }

    /// Whether it has deleted it. That is asked only when the database seems to be damaged.
    func hasDeleted() -> Bool
    func error(forMissingFile name: String) -> AtRestError
    func error(forReplacing name: String) -> AtRestError
    /// Throws when a plain copy of the database must not be written there.
    func checkPlainCopy(at path: String) throws
}

extension AtRestError {
    static func databaseDeleted(_ name: String) -> AtRestError {
        let message = "\(name) has been deleted or set aside since it was opened"
        return AtRestError(.notFound, message, hint: "ask the vault for the database again").because(.deleted)
    }
}
