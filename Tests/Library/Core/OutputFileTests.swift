import AtRest
import Foundation
import Testing

@Suite struct OutputFileTests {
    let scratch: Scratch
    let encryptor: Encryptor
    let decryptor: Decryptor
    let plaintext = Data.ramp(600_000)

    init() throws {
        scratch = try Scratch()
        (encryptor, decryptor) = try Format.tink.keys()
        try scratch.write("in", plaintext)
    }

    func encrypt(to name: String = "out") throws {
        try encryptor.encrypt(.file(scratch["in"]), to: .file(scratch[name]))
    }

    @Test(arguments: [true, false])
    func dataIsSyncedBeforeTheRenameAndTheFolderAfter(hasUnnamedFiles: Bool) throws {
        let system = FaultyFileSystem(hasUnnamedFiles: hasUnnamedFiles)
        try system.run { try encrypt() }
        let steps = system.calls.filter { ["write", "sync", "rename", "sync folder"].contains($0) }
        #expect(steps.suffix(4) == ["write", "sync", "rename", "sync folder"])
        let attributes = try FileManager.default.attributesOfItem(atPath: scratch["out"].path)
        #expect(attributes[.posixPermissions] as? Int == 0o600)
    }

    @Test(arguments: [true, false], [POSIXErrorCode.ENOSPC, .EIO])
    func aFailureAtAnyCallLeavesTheOldFileOrTheNew(hasUnnamedFiles: Bool, code: POSIXErrorCode) throws {
        let counter = FaultyFileSystem(hasUnnamedFiles: hasUnnamedFiles)
        try scratch.write("out", "old".data)
        try counter.run { try encrypt() }
        let rename = try #require(counter.calls.firstIndex(of: "rename"))
        for (failing, call) in counter.calls.enumerated() {
            try scratch.write("out", "old".data)
            let system = FaultyFileSystem(hasUnnamedFiles: hasUnnamedFiles) { _, number in
                if number == failing { throw POSIXError(code) }
            }
            let error = failure { try system.run { try encrypt() } }
            #expect(try scratch.names() == ["in", "out"], "\(call)")
            if ["read", "write", "sync", "link", "rename", "sync folder"].contains(call) {
                #expect(error?.code == .io, "\(call)")
                #expect((error?.underlyingError as? POSIXError)?.code == code, "\(call)")
            }
            if let error { #expect(error.mayHaveTakenEffect == (failing > rename), "\(call)") }
            if error != nil, failing <= rename {
                #expect(try scratch.read("out") == "old".data, "\(call)")
            } else {
                #expect(try decryptor.decrypt(scratch.read("out")) == plaintext, "\(call)")
            }
        }
    }

    @Test func aFullDiskStopsAllWorkers() throws {
        try scratch.write("in", .ramp(8 << 20))
        try scratch.write("out", "old".data)
        let system = FaultyFileSystem(hasUnnamedFiles: false) { call, number in
            if call == "write", number > 30 { throw POSIXError(.ENOSPC) }
        }
        #expect(failure { try system.run { try encrypt() } }?.message.hasSuffix("no space left on device") == true)
        #expect(try scratch.names() == ["in", "out"])
        #expect(try scratch.read("out") == "old".data)
    }

    @Test func shortReadsAndWritesLoseNothing() throws {
        try FaultyFileSystem(largestTransfer: 997).run {
            try encrypt()
            try decryptor.decrypt(.file(scratch["out"]), to: .file(scratch["back"]))
            let reader = try decryptor.reader(for: .file(scratch["out"]))
            #expect(try reader.read(at: 0, count: .max) == plaintext)
        }
        #expect(try scratch.read("back") == plaintext)
    }

    @Test func aFileThatAppearsMeanwhileIsNotReplacedUnlessAllowed() throws {
        let writer = try encryptor.makeWriter(to: .file(scratch["out"], replacing: false))
        try scratch.write("out", "theirs".data)
        #expect(failure { try writer.finish() }?.code == .alreadyExists)
        #expect(try scratch.names() == ["in", "out"])
        #expect(try scratch.read("out") == "theirs".data)
    }

    @Test func theLongestNameWorks() throws {
        let name = String(repeating: "n", count: 255)
        try encrypt(to: name)
        #expect(try scratch.names() == ["in", name])
    }

    @Test func unusablePathsAreRefused() throws {
        let web = try #require(URL(string: "https://example.com/a"))
        #expect(failure { try encryptor.encrypt(.file(web), to: .file(scratch["out"])) }?.code == .invalidArgument)
        #expect(failure { try encrypt(to: "missing/out") }?.code == .notFound)
        let cutByC = scratch["in"].path + "\0.bak"
        #expect(failure { try encryptor.encrypt(.data(Data()), to: .file(atPath: cutByC)) }?.code == .io)
        #expect(try scratch.read("in") == plaintext)
    }
}
