import Foundation

extension VaultFolder {
    /// Whether deleting its parts is safe. Their names are common ones, so those alone prove nothing.
    func isSurelyVault() throws -> Bool {
        guard try Files.status(of: path)?.kind == .folder else { return false }
        if try Self.type(ofFile: self[.keyring]) == .age { return true }
        let keyFiles = try KeyFiles(in: self, limits: Limits())
        if keyFiles.manifest.bytes.flatMap({ JSONValue(parsing: $0) })?["protectors"] != nil { return true }
        if KeyCopies(keyFiles, limits: Limits()).spare != nil { return true }
        let folders: [Part] = [.files, .cache, .databases, .inbox]
        guard try folders.allSatisfy({ try Files.status(of: self[$0])?.kind == .folder }) else { return false }
        if try Self.type(ofFile: self[.store]) == .encryptedDatabase { return true }
        for part in folders {
            for name in try Folders.names(in: self[part]) where try !holdsOurs(name, in: part) { return false }
        }
        return true
    }

    private func holdsOurs(_ name: String, in part: Part) throws -> Bool {
        if name.hasPrefix(".atrest-") || name.contains("-atrest-draft") || name == Folders.finderFile { return true }
        switch part {
        case .databases:
            let database = name.replacingOccurrences(of: "-(journal|wal|shm)$", with: "", options: .regularExpression)
            return try Files.status(of: self[part, name])?.size == 0
                || Self.type(ofFile: self[part, database]) == .encryptedDatabase
        case .inbox: return name == InboxItem.rejectedFolderName || InboxItem.id(ofFile: name) != nil
        default:
            return name == PlaintextCopy.folderName || name.hasPrefix(CacheIndex.fileName)
                || Data(hexDigits: name)?.count == 16
        }
    }

    private static func type(ofFile path: String) throws -> FileType? {
        guard try Files.status(of: path)?.kind == .file else { return nil }
        return try OpenFile.readingIfPresent(path).map {
            FileType(recognizing: Data(try $0.bytes(at: 0, count: 65536)), fileSize: nil)
        }
    }
}
