/// How far a long call has come.
public struct JobProgress: Hashable, Sendable {
    /// The bytes of input dealt with so far.
    public let completedBytes: Int64
    /// The size of the input, or nil when it is not known, as for a pipe.
    public let totalBytes: Int64?

    /// From 0 to 1, when the total is known.
    public var fractionCompleted: Double? {
        totalBytes.map { $0 > 0 ? min(1, Double(completedBytes) / Double($0)) : 1 }
    }
}

/// Hears of progress: in order, one call at a time, on any thread. Throwing stops the work with that error.
public typealias ProgressHandler = @Sendable (JobProgress) throws -> Void
