import AtRest
import Foundation
import Testing

@Suite struct WriterTests {
    let scratch: Scratch

    init() throws { scratch = try Scratch() }

    @Test(arguments: Format.allCases)
    func piecesOfAnySize(_ format: Format) throws {
        let (encryptor, decryptor) = try format.keys()
        let plaintext = Data.ramp(900_000)
        var generator = SeededGenerator(state: 7)
        try encryptor.withWriter(to: .file(scratch["f"])) { writer in
            var rest = plaintext
            while !rest.isEmpty {
                let count = Int(generator.next() % 300_000) >> Int(generator.next() % 20)
                try writer.write(rest.prefix(count))
                rest = rest.dropFirst(count)
            }
        }
        #expect(try decryptor.decrypt(scratch.read("f")) == plaintext)
    }

    @Test(arguments: [true, false])
    func anUnfinishedWriterLeavesNoFile(hasUnnamedFiles: Bool) throws {
        struct Stop: Error {}
        let encryptor = try Format.age.keys().encryptor
        try FaultyFileSystem(hasUnnamedFiles: hasUnnamedFiles).run {
            try encryptor.makeWriter(to: .file(scratch["dropped"])).write(.ramp(900_000))
            #expect(throws: Stop.self) { try encryptor.withWriter(to: .file(scratch["thrown"])) { _ in throw Stop() } }
        }
        #expect(try scratch.names() == [])
    }

    @Test func whatAnUnfinishedWriterSentIsRefused() throws {
        let (encryptor, decryptor) = try Format.age.keys()
        let sent = released { try encryptor.makeWriter(to: $0).write(.ramp(900_000)) }.bytes
        #expect(sent.count > 65536)
        #expect(failure { try decryptor.decrypt(sent) }?.code == .damaged)
    }

    @Test func anIgnoredFailureCannotLeaveAHole() throws {
        let encryptor = try Format.age.keys().encryptor
        let isFull = Locked(false)
        let system = FaultyFileSystem { call, _ in
            if call == "write", isFull.withValue({ $0 }) { throw POSIXError(.ENOSPC) }
        }
        let error = failure {
            try system.run {
                try encryptor.withWriter(to: .file(scratch["f"])) { writer in
                    isFull.withValue { $0 = true }
                    try? writer.write(.ramp(900_000))
                    isFull.withValue { $0 = false }
                }
            }
        }
        #expect(error?.code == .invalidArgument)
        #expect(try scratch.names() == [])
    }

    @Test func aWriterCanBeDiscardedFromItsOwnOutput() throws {
        let current = Locked<EncryptingWriter?>(nil)
        let writer = try Format.age.keys().encryptor.makeWriter(
            to: .pieces { _ in current.withValue { $0 }?.discard() })
        current.withValue { $0 = writer }
        try writer.write(.ramp(900_000))
        #expect(failure { try writer.finish() }?.code == .invalidArgument)
    }

    @Test func aClosedPipeIsAnError() throws {
        let pipe = Pipe()
        try pipe.fileHandleForReading.close()
        let error = failure {
            try Format.age.keys().encryptor.encrypt(.data(.ramp(900_000)), to: .handle(pipe.fileHandleForWriting))
        }
        #expect((error?.underlyingError as? POSIXError)?.code == .EPIPE)
    }

    @Test func nothingCanBeAddedAfterFinishing() throws {
        let (encryptor, decryptor) = try Format.tink.keys()
        let writer = try encryptor.makeWriter(to: .file(scratch["f"]))
        try writer.finish()
        try writer.finish()
        #expect(failure { try writer.write("late".data) }?.code == .invalidArgument)
        #expect(try decryptor.decrypt(scratch.read("f")) == Data())
    }
}
