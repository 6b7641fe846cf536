/// The vaults that this process has open, so that destroying one can end every use of it.
enum OpenVaults {
    private struct Entry {
        weak var keys: VaultKeys?
    }

    private static let entries = Locked<[Entry]>([])

    static func add(_ keys: VaultKeys) {
        entries.withValue { entries in
            entries.removeAll { $0.keys == nil }
            entries.append(Entry(keys: keys))
        }
    }

    static func endAll(in folder: VaultFolder) throws {
        guard let doomed = try Files.status(of: folder.path) else { return }
        let all = entries.withValue { $0.compactMap(\.keys) }
        for keys in all {
            guard let place = try? Files.status(of: keys.folder.path), place.isSameFile(as: doomed) else { continue }
            keys.lifecycle.enter(.destroyed, wiping: keys)
        }
    }
}
