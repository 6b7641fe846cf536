import AtRest
import Foundation
import Testing

#if canImport(FoundationNetworking)
import FoundationNetworking
#endif

/// Answers `Range` requests for one file, on a loopback port of its own, and prints its address.
private let rangeServer = """
    import http.server, pathlib, re, sys
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            first, last = map(int, re.findall("[0-9]+", self.headers["Range"]))
            self.send_response_only(206)
            self.end_headers()
            self.wfile.write(pathlib.Path(sys.argv[1]).read_bytes()[first : last + 1])
    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    print(f"http://127.0.0.1:{server.server_port}/", end="", flush=True)
    server.serve_forever()
    """

@Suite struct FileSamples {
    let sandbox: Sandbox
    let encryptor: Encryptor
    let decryptor: Decryptor

    init() throws {
        sandbox = try Sandbox()
        let keyURL = sandbox["key"]
        let identity = try AgeIdentity.generate()
        try identity.insecureExport(to: .file(keyURL))

        let encryptor = try Encryptor(recipients: [identity.recipient])
        let decryptor = Decryptor(identities: try AgeIdentity.load(from: .file(keyURL)))
        self.encryptor = encryptor
        self.decryptor = decryptor
    }

    @Test(.enabled(if: AgeIdentity.supportsPostQuantum, "this system has no ML-KEM"))
    func postQuantum() throws {
        let identity = try AgeIdentity.generatePostQuantum()
        let encryptor = try Encryptor(recipients: [identity.recipient])
        #expect(try Decryptor(identities: [identity]).decrypt(encryptor.encrypt(small)) == small)
    }

    @Test func dataAndFiles() async throws {
        let data = small
        let video = try sandbox.file("video")
        let encrypted = sandbox["encrypted"]
        @Sendable nonisolated func show(_ fraction: Double?) { #expect(fraction != nil) }
        let sealed = try await encryptor.encrypt(data)
        let plain = try await decryptor.decrypt(sealed)

        try await encryptor.encrypt(.file(video), to: .file(encrypted)) { progress in
            show(progress.fractionCompleted)
        }
        #expect(try await decryptor.decrypt(Data(contentsOf: encrypted)) == movie)
        #expect(plain == data)
    }

    @Test func pieces() throws {
        let url = sandbox["out"]
        let frames = [small, movie]
        try encryptor.withWriter(to: .file(url)) { writer in
            for frame in frames { try writer.write(frame) }
        }
        #expect(try decryptor.decrypt(Data(contentsOf: url)) == small + movie)
    }

    @Test func ranges() async throws {
        let url = try await sandbox.file("video", encryptor.encrypt(movie))
        var uploaded = Data()
        func upload(_ piece: Data) async throws { uploaded += piece }
        let reader = try await decryptor.reader(for: .file(url))
        let length = reader.length
        let bytes = try await reader.read(at: 3_000_000_000, count: 65_536)
        for try await piece in reader.pieces(offset: 1_000_000) { try await upload(piece) }
        #expect(length == movie.count)
        #expect(bytes.isEmpty)
        #expect(uploaded == movie[1_000_000...])
    }

    // It starts a server, which iOS cannot.
    #if os(macOS) || os(Linux)
    @Test func aDownload() async throws {
        let ciphertext = try await encryptor.encrypt(movie)
        let server = Process()
        let output = Pipe()
        let size = Int64(ciphertext.count)
        server.executableURL = URL(fileURLWithPath: "/usr/bin/env")
        server.standardOutput = output
        server.arguments = ["python3", "-c", rangeServer, try sandbox.file("video", ciphertext).path]
        try server.run()
        defer { kill(server.processIdentifier, SIGKILL) }
        let url = try #require(URL(string: String(decoding: output.fileHandleForReading.availableData, as: UTF8.self)))
        struct Download: AsyncByteRangeSource {
            let url: URL
            let length: Int64

            func read(at offset: Int64, count: Int) async throws -> Data {
                var request = URLRequest(url: url)
                request.setValue("bytes=\(offset)-\(offset + Int64(count) - 1)", forHTTPHeaderField: "Range")
                return try await URLSession.shared.data(for: request).0
            }
        }

        let reader = try await decryptor.reader(for: .asyncSource(Download(url: url, length: size)))
        #expect(try await reader.read(at: 4, count: 4) == movie[4..<8])
    }
    #endif
}
