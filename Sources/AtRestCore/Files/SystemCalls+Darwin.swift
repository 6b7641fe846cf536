#if APPLE
import Darwin
import Foundation

/// The system calls that only Darwin has.
package enum SystemCalls {
    #if os(macOS)
    package static let deniesWhileLocked: Bool = false
    #else
    /// Opening a protected file gives EPERM.
    package static let deniesWhileLocked: Bool = true
    #endif

    static func unnamedFileFlag() throws -> Int32 { throw POSIXError(.ENOSYS) }

    static func link(_ descriptor: Int32, to path: [CChar]) -> Int32 {
        errno = ENOSYS
        return -1
    }

    static func renameExclusively(_ path: [CChar], to newPath: [CChar]) -> Int32 {
        renamex_np(path, newPath, UInt32(RENAME_EXCL))
    }

    /// `fsync` stops at the drive's cache. It is the best there is only on a volume that has no full sync.
    static func sync(_ descriptor: Int32) -> Int32 {
        guard fcntl(descriptor, F_FULLFSYNC) == -1 else { return 0 }
        return [EIO, ENOSPC, EINTR].contains(errno) ? -1 : fsync(descriptor)
    }

    /// Not every volume has them.
    static func barrier(_ descriptor: Int32) -> Int32 {
        guard fcntl(descriptor, F_BARRIERFSYNC) == -1 else { return 0 }
        return [EIO, ENOSPC, EINTR].contains(errno) ? -1 : sync(descriptor)
    }

    static var hasCheapBarriers: Bool { true }

    /// There is no `syncfs`. So each file goes to the drive, which is quick, and one full sync then flushes them all.
    static func prepareForVolumeSync(_ descriptor: Int32) -> Int32 { fsync(descriptor) }
    static func syncVolume(_ descriptor: Int32) -> Int32 { sync(descriptor) }
    static func times(of record: stat) -> (modified: timespec, changed: timespec) {
        (record.st_mtimespec, record.st_ctimespec)
    }

    /// Here this kind of lock conflicts with SQLite's, also in the same process.
    static func setDatabaseLock(_ descriptor: Int32, isHeld: Bool) -> Int32 {
        flock(descriptor, isHeld ? LOCK_EX | LOCK_NB : LOCK_UN)
    }

    static func withoutPipeSignal(_ descriptor: Int32, writing count: Int, _ write: () throws -> Int) rethrows -> Int {
        _ = fcntl(descriptor, F_SETNOSIGPIPE, Int32(1))
        return try write()
    }

    /// How many descriptors the process may have open.
    static var descriptorLimit: Int { Int(getdtablesize()) }

    /// Every descriptor that the process has open, and perhaps more.
    static func possibleDescriptors() -> [Int32] {
        // A sandbox may hide it.
        guard let names = try? FileManager.default.contentsOfDirectory(atPath: "/dev/fd") else {
            return Array(0..<getdtablesize())
        }
        return names.compactMap { Int32($0) }
    }

    static func advise(_ descriptor: Int32, _ advice: FileAdvice) {}

    /// What Foundation and the caller's closures autorelease would otherwise pile up until the whole job ends.
    package static func releasingTemporaries<Result>(_ body: () throws -> Result) rethrows -> Result {
        try autoreleasepool(invoking: body)
    }

    /// New files take their folder's class. A volume that has no classes refuses, which does no harm.
    package static func preparePrivateFolder(_ path: String) {
        try? protect(path, with: .completeUntilFirstUserAuthentication)
    }

    package static func protect(_ path: String, with protection: FileProtectionType) throws {
        do {
            try FileManager.default.setAttributes([.protectionKey: protection], ofItemAtPath: path)
        } catch {
            guard try Files.status(of: path) != nil else { return }
            throw AtRestError(.io, "cannot set the protection class of \(quoted(path))", underlyingError: error)
        }
    }

    /// For what was renamed into place or made again, and so did not take the class that it should have.
    package static func protect(_ path: String, like folder: String) throws {
        let current = try protection(of: path)
        let wanted = try protection(of: folder)
        if let wanted, wanted != current { try protect(path, with: FileProtectionType(rawValue: wanted)) }
    }

    /// Foundation opens and closes the file to do this, which would drop the locks on a database that is in use.
    package static func protectDatabaseFile(_ path: String, like folder: String) throws {
        let model = try OpenFile(folder, .folder)
        defer { try? model.close() }
        let protection = fcntl(model.descriptor, F_GETPROTECTIONCLASS)
        // The volume has no classes.
        if protection == -1, [ENOTSUP, EINVAL].contains(errno) { return }
        guard let file = try OpenFile.readingIfPresent(path) else { return }
        defer { try? file.close() }
        guard protection != -1, fcntl(file.descriptor, F_SETPROTECTIONCLASS, protection) != -1 else {
            throw AtRestError(
                .io, "cannot set the protection class of \(quoted(path))",
                underlyingError: POSIXError(POSIXErrorCode(rawValue: errno) ?? .EIO))
        }
    }

    private static func protection(of path: String) throws -> String? {
        do {
            return try FileManager.default.attributesOfItem(atPath: path)[.protectionKey] as? String
        } catch {
            guard try Files.status(of: path) != nil else { return nil }
            throw AtRestError(.io, "cannot read the protection class of \(quoted(path))", underlyingError: error)
        }
    }

    /// If it fails, a backup is only larger.
    package static func excludeFromBackups(_ path: String) {
        var url = URL(fileURLWithPath: path, isDirectory: true)
        var values = URLResourceValues()
        values.isExcludedFromBackup = true
        try? url.setResourceValues(values)
    }

    package static func container(ofAppGroup identifier: String) -> URL? {
        FileManager.default.containerURL(forSecurityApplicationGroupIdentifier: identifier)
    }

    package static func forbidCoreFiles() {
        var none = rlimit(rlim_cur: 0, rlim_max: 0)
        setrlimit(RLIMIT_CORE, &none)
    }
}
#endif
