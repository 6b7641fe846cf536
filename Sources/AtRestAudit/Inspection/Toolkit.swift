/// What one thread needs, and reuses from file to file.
final class Toolkit {
    let canaries: Canaries
    let limits: Limits
    let job: Job
    let scanner = TextScanner()
    let window = ByteBuffer(count: FileAudit.windowSize + 2 * FileAudit.overlap)

    init(canaries: Canaries, limits: Limits, job: Job) {
        self.canaries = canaries
        self.limits = limits
        self.job = job
    }
}
