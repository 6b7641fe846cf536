import Foundation
import Testing

@testable import AtRestApple

#if APPLE
import AVFoundation
import CoreGraphics
#endif

/// Its pieces are slices, which do not start at index zero.
private final class Source: ByteRangeSource {
    let length: Int64
    let reads = Locked(0)
    private let body: @Sendable (Int64, Int) throws -> Data

    init(length: Int64, _ body: @escaping @Sendable (Int64, Int) throws -> Data) {
        self.length = length
        self.body = body
    }

    convenience init(_ data: Data) { self.init(length: Int64(data.count)) { data.dropFirst(Int($0)).prefix($1) } }

    func read(at offset: Int64, count: Int) throws -> Data {
        reads.withValue { $0 += 1 }
        return try body(offset, count)
    }
}

@Suite(.timeLimit(.minutes(2))) struct MediaTests {
    static let film = Data("\0\0\0\u{10}ftypisom\0\0\0\0".utf8) + Data.random(600_000, seed: 1)
    var film: Data { Self.film }

    func pieces(of source: any ByteRangeSource, offset: Int64, length: Int?) throws -> [Data] {
        var range = try ServedRange(of: source, offset: offset, length: length)
        var pieces: [Data] = []
        while let piece = try range.nextPiece() { pieces.append(piece) }
        return pieces
    }

    @Test func aRangeComesInBoundedPiecesAndStopsAtTheEnd() throws {
        let ranges: [(Int64, Int?)] = [
            (0, 2), (5, 0), (1, nil), (7, 300_000), (599_000, .max), (600_016, 1), (700_000, nil), (.max, .max),
        ]
        for (offset, length) in ranges {
            let pieces = try pieces(of: Source(film), offset: offset, length: length)
            let expected = film.dropFirst(min(Int(offset), film.count)).prefix(min(length ?? .max, film.count))
            #expect(pieces.reduce(Data(), +) == expected)
            #expect(pieces.allSatisfy { (1...ServedRange.pieceSize).contains($0.count) })
        }
    }

    @Test func theEndOfAHugeSourceDoesNotOverflow() throws {
        let source = Source(length: .max) { Data(count: $1) }
        #expect(try pieces(of: source, offset: .max - 3, length: .max).map(\.count) == [3])
    }

    @Test func badRangesAndBadSourcesAreErrors() {
        #expect(failure { try pieces(of: Source(film), offset: -1, length: 1) }?.code == .invalidArgument)
        #expect(failure { try pieces(of: Source(film), offset: 0, length: -1) }?.code == .invalidArgument)
        for error in [-1, 1] {
            let source = Source(length: 100) { Data(count: $1 + error) }
            #expect(failure { try pieces(of: source, offset: 0, length: 10) }?.code == .damaged)
        }
    }

    @Test func aBufferIsFilledAsFarAsTheSourceGoes() throws {
        var buffer = [UInt8](repeating: 0xAA, count: film.count)
        let count = try buffer.withUnsafeMutableBytes {
            try ServedRange.copy(from: Source(film), at: 3, into: ByteBuffer(borrowing: $0))
        }
        #expect(count == film.count - 3)
        #expect(Data(buffer) == film.dropFirst(3) + [0xAA, 0xAA, 0xAA])
    }

    @Test(arguments: [
        ("\0\0\0\u{10}ftypisom", "public.mpeg-4"), ("\0\0\0\u{10}ftypM4A ", "com.apple.m4a-audio"),
        ("\0\0\0\u{10}ftypM4V ", "com.apple.m4v-video"), ("\0\0\0\u{10}ftyp3gp4", "public.3gpp"),
        ("\0\0\0\u{10}ftypqt  ", "com.apple.quicktime-movie"), ("ID3\u{4}", "public.mp3"),
        ("RIFF\0\0\0\0WAVE", "com.microsoft.waveform-audio"), ("FORM\0\0\0\0AIFF", "public.aiff-audio"),
        ("FORM\0\0\0\0AIFC", "public.aifc-audio"), ("caff", "com.apple.coreaudio-format"), ("fLaC", "org.xiph.flac"),
    ])
    func theTypeComesFromTheContent(start: String, identifier: String) throws {
        #expect(try MediaType.identifier(of: Source(Data(start.utf8) + Data(count: 20)), given: nil) == identifier)
    }

    @Test func otherContentNeedsItsTypeGiven() throws {
        for start in ["", "caffeine", "%PDF-1.7", "RIFF\0\0\0\0WEBP", "\0\0\0\u{10}ftypheic\0\0\0\0"] {
            let source = Source(Data(start.utf8))
            #expect(failure { try MediaType.identifier(of: source, given: nil) }?.code == .unsupported)
            #expect(try MediaType.identifier(of: source, given: "public.aac-audio") == "public.aac-audio")
        }
        #expect(failure { try MediaType.identifier(of: Source(film), given: "video/mp4") }?.code == .invalidArgument)
    }

    #if APPLE
    func vaultWithFilm() throws -> (VaultFixture, Vault) {
        let fixture = try VaultFixture()
        let vault = try fixture.create()
        try vault.files.write(film, named: "holiday")
        return (fixture, vault)
    }

    @Test func anAssetKeepsItsDelegateAndHidesTheName() throws {
        let (fixture, vault) = try vaultWithFilm()
        defer { withExtendedLifetime(fixture) {} }
        let asset = try vault.files.asset(named: "holiday")
        #expect(asset.resourceLoader.delegate != nil)
        #expect(!asset.url.absoluteString.contains("holiday"))
        #expect(failure { try vault.files.asset(named: "absent") }?.code == .notFound)
    }

    @Test func aProviderGivesThePlaintext() throws {
        let (fixture, vault) = try vaultWithFilm()
        defer { withExtendedLifetime(fixture) {} }
        let data = try vault.files.dataProvider(named: "holiday").data as Data?
        #expect(data == film)
        #expect(failure { try CGDataProvider.reading(Source(Data())) }?.code == .invalidArgument)
    }
    #endif

    #if STAND_INS
    func finished(_ request: AVAssetResourceLoadingRequest?) throws -> AVAssetResourceLoadingRequest {
        let request = try #require(request)
        try waitUntil { request.isFinished }
        return request
    }

    @Test func aPlayerLearnsTheTypeAndSeeksWithNothingWritten() throws {
        let (fixture, vault) = try vaultWithFilm()
        let before = try fixture.tree()
        let loader = try vault.files.asset(named: "holiday").resourceLoader
        for offset in [nil, Int64(0)] {
            let request = try finished(loader.standInRequest(information: true, offset: offset, length: 2))
            let information = try #require(request.contentInformationRequest)
            #expect(information.contentType == "public.mpeg-4")
            #expect(information.contentLength == 600_016)
            #expect(information.isByteRangeAccessSupported)
            #expect(information.isEntireLengthAvailableOnDemand)
            #expect(request.received == film.prefix(offset == nil ? 0 : 2))
        }
        let requests = [
            loader.standInRequest(offset: 9, length: .max, toEnd: true),
            loader.standInRequest(offset: 500_000, length: 1, toEnd: true),
            loader.standInRequest(offset: 65_000, length: 1000),
        ]
        #expect(
            try requests.map { try finished($0).received } == [film[9...], film[500_000...], film[65_000..<66_000]])
        #expect(try fixture.tree() == before)
    }

    @Test func aSlowReadHoldsUpNeitherASeekNorACancellation() throws {
        let mayGoOn = DispatchSemaphore(value: 0)
        let source = Source(length: 1 << 40) { offset, count in
            if offset == 0 { mayGoOn.wait() }
            return Data(count: count)
        }
        let loader = try AVURLAsset.reading(source, typeIdentifier: "public.mpeg-4").resourceLoader
        let slow = try #require(loader.standInRequest(offset: 0, toEnd: true))
        #expect(try finished(loader.standInRequest(offset: 1 << 35, length: 5)).received.count == 5)
        loader.standInCancel(slow)
        mayGoOn.signal()
        Thread.sleep(forTimeInterval: 0.2)
        withExtendedLifetime(loader) {
            #expect(slow.received.isEmpty)
            #expect(!slow.isFinished)
            #expect(source.reads.withValue { $0 } <= 2)
        }
    }

    @Test func aLockFailsRequestsUntilTheUnlock() throws {
        let (fixture, vault) = try vaultWithFilm()
        let codes = Locked<[AtRestError.Code?]>([])
        let report: @Sendable (any Error) -> Void = { error in
            codes.withValue { $0.append((error as? AtRestError)?.code) }
        }
        let loader = try vault.files.asset(named: "holiday", onFailure: report).resourceLoader
        let provider = try vault.files.dataProvider(named: "holiday", onFailure: report)
        vault.lock()
        let refused = try finished(loader.standInRequest(offset: 0, length: 9))
        #expect((refused.standInError as? AtRestError)?.code == .keyUnavailable)
        #expect(refused.received.isEmpty)
        #expect(provider.standInRead(at: 0, count: 9).isEmpty)
        #expect(try finished(loader.standInRequest(offset: -1)).standInError != nil)
        #expect(codes.withValue { $0 } == [.keyUnavailable, .keyUnavailable, .invalidArgument])
        try vault.unlock(using: fixture.key)
        for _ in ["unlocked", "suspended"] {
            #expect(try finished(loader.standInRequest(offset: 0, length: 9)).received == film.prefix(9))
            #expect(provider.standInRead(at: 600_000, count: 99) == film.suffix(16))
            vault.suspend()
        }
    }

    @Test func aFailureHalfwayIsNotTheEndOfTheFile() throws {
        let source = Source(length: 1 << 20) { offset, count in
            guard offset == 0 else { throw AtRestError(.damaged, "a segment is damaged") }
            return Data(count: count)
        }
        let loader = try AVURLAsset.reading(source, typeIdentifier: "public.mp3").resourceLoader
        defer { withExtendedLifetime(loader) {} }
        let request = try finished(loader.standInRequest(offset: 0, toEnd: true))
        #expect((request.standInError as? AtRestError)?.code == .damaged)
        #expect(try CGDataProvider.reading(source).standInRead(at: 0, count: 1 << 20).isEmpty)
    }

    @Test func theSourceLivesAsLongAsWhatReadsIt() throws {
        let makers: [(Source) throws -> AnyObject] = [
            { try AVURLAsset.reading($0) }, { try CGDataProvider.reading($0) },
        ]
        for make in makers {
            weak var watched: Source?
            var owner: AnyObject?
            do {
                let source = Source(film)
                watched = source
                owner = try make(source)
            }
            withExtendedLifetime(owner) { #expect(watched != nil) }
            owner = nil
            #expect(watched == nil)
        }
    }
    #endif
}

#if STAND_INS
extension AVAssetResourceLoadingRequest {
    fileprivate var received: Data { dataRequest?.standInPieces.reduce(Data(), +) ?? Data() }
}
#endif
