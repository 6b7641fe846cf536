import AtRestCore

extension DatabaseImage {
    /// Gives a native database new content in place, so that open connections carry on. The image must be exclusive.
    ///
    /// SQLite cannot overwrite a page that it cannot read. So the new pages are written as a journal, and the next
    /// connection to read the database puts them in place, as it would after a crash. Release the image, and then read.
    package func replaceContent(job: Job, with fill: (DatabaseFile) throws -> Void) throws {
        let name = try DraftName(for: database.path)
        let draftFiles = ["", "-journal"].map { TemporaryName(path: name.path + $0) }
        defer { withExtendedLifetime((name, draftFiles)) {} }
        // Its key is thrown away, so that a kill leaves no second copy of anything.
        let draft = try DatabaseFile(atPath: name.path, key: .raw(.random()))
        try AtRestError.preparingChange {
            try makeEmpty(draft)
            try fill(draft)
        }

        let journal = try AtomicFile(path: FilePaths.realPath(of: database.path) + "-journal", replacing: true)
        try write(DatabaseImage(of: draft, job: job), to: journal, job: job)
        try journal.prepare()
        try job.checkCancellation()
        // Only while the lock has not been taken back.
        try file.ifPermitted(journal.moveIntoPlace)
    }

    private func makeEmpty(_ draft: DatabaseFile) throws {
        let connection = try draft.connect(creating: true)
        try connection.execute("PRAGMA page_size = \(codec.pageSize)")
        try connection.writeFirstPageIfEmpty()
    }

    private func write(_ content: DatabaseImage, to journal: AtomicFile, job: Job) throws {
        let numbers = (1...content.pageCount).filter { $0 != lockPage }
        let header = JournalLayout.header(
            recordCount: UInt32(numbers.count), pageCount: UInt32(content.pageCount), pageSize: codec.pageSize)
        try journal.write(header, job: job)

        let record = ByteBuffer(count: codec.pageSize + 8)
        let image = record[4..<record.count - 4]
        for number in numbers {
            try job.checkCancellation()
            guard let page = try content.page(number) else {
                throw AtRestError(.io, "the new content for \(database.name) could not be read back")
            }
            if number == 1 { try SQLiteHeader.makeUnrecognizable(page) }
            try file.ifPermitted { try file.seal(page, number: UInt32(number), into: image) }
            record.setBigEndian32(UInt32(number), at: 0)
            record.setBigEndian32(JournalLayout.sum(of: image), at: record.count - 4)
            try journal.write(record, job: job)
        }
    }
}
