/// How far a flush must go. Only a call's last one has to reach the medium, and the others only put writes in order.
package enum Flush: Sendable {
    /// Returns once the file or folder is on the medium, and so is all that has had a barrier before.
    case full
    /// What has been written reaches the medium before anything that is written later.
    case barrier

    @TaskLocal private static var areCombined: Bool = false

    /// A barrier while flushes are being combined.
    package var effective: Flush { Self.areCombined ? .barrier : self }

    /// For a call of several durable steps. Where barriers are cheaper, each step gets one, and a full flush ends it all.
    package static func combining<Result>(in folder: String, _ body: () throws -> Result) throws -> Result {
        guard Files.system.hasCheapBarriers, !areCombined else { return try body() }
        let result = try $areCombined.withValue(true, operation: body)
        try AtRestError.completingChange { try Folders.sync(folder) }
        return result
    }
}

extension FileSystem {
    package func sync(_ descriptor: Int32, as flush: Flush) throws {
        if flush.effective == .full { try sync(descriptor) } else { try barrier(descriptor) }
    }

    /// Opens a file only for that. No connection may have locks on it.
    package func barrier(atPath path: String) throws {
        let descriptor = try open(path, .read)
        defer { try? close(descriptor) }
        try barrier(descriptor)
    }
}
