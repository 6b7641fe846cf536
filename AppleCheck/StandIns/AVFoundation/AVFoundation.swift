// A stand-in. The declarations are from AVAsset.h (the 26 SDK) and AVAssetResourceLoader.h, with the Swift names at
// https://developer.apple.com/documentation/avfoundation/ + avassetresourceloader, avassetresourceloadingrequest and
// avassetresourceloadingcontentinformationrequest. Older SDKs mark none of these classes as Sendable, so neither does
// this. Members whose names start with `standIn` are not Apple's.
@_exported import Foundation

open class AVAsset: NSObject {}

open class AVURLAsset: AVAsset {
    public let url: URL
    public let resourceLoader: AVAssetResourceLoader

    public init(url: URL, options: [String: Any]? = nil) {
        self.url = url
        resourceLoader = AVAssetResourceLoader(url: url)
    }
}

public protocol AVAssetResourceLoaderDelegate: NSObjectProtocol {
    /// Optional in Apple's. Here it is required, so that a misspelling does not compile.
    func resourceLoader(
        _ resourceLoader: AVAssetResourceLoader,
        shouldWaitForLoadingOfRequestedResource loadingRequest: AVAssetResourceLoadingRequest
    ) -> Bool
}

open class AVAssetResourceLoader: NSObject {
    public private(set) weak var delegate: (any AVAssetResourceLoaderDelegate)?
    public private(set) var delegateQueue: DispatchQueue?
    private let url: URL
    var associatedObjects: [UnsafeRawPointer: Any] = [:]

    init(url: URL) { self.url = url }

    public func setDelegate(_ delegate: (any AVAssetResourceLoaderDelegate)?, queue delegateQueue: DispatchQueue?) {
        self.delegate = delegate
        self.delegateQueue = delegateQueue
    }

    /// Asks as a player does, with no data request for a nil offset. Nil when no delegate takes the request.
    public func standInRequest(information: Bool = false, offset: Int64?, length: Int = .max, toEnd: Bool = false)
        -> AVAssetResourceLoadingRequest?
    {
        guard !["file", "http", "https"].contains(url.scheme), let delegate, let delegateQueue else { return nil }
        let request = AVAssetResourceLoadingRequest(
            information: information ? AVAssetResourceLoadingContentInformationRequest() : nil,
            data: offset.map { AVAssetResourceLoadingDataRequest(offset: $0, length: length, toEnd: toEnd) })
        let isTaken = delegateQueue.sync {
            delegate.resourceLoader(self, shouldWaitForLoadingOfRequestedResource: request)
        }
        return isTaken ? request : nil
    }

    /// A cancellation arrives on the delegate's queue, so it waits for whatever runs there.
    public func standInCancel(_ request: AVAssetResourceLoadingRequest) { delegateQueue?.sync { request.cancel() } }
}

open class AVAssetResourceLoadingRequest: NSObject {
    public let contentInformationRequest: AVAssetResourceLoadingContentInformationRequest?
    public let dataRequest: AVAssetResourceLoadingDataRequest?
    private let lock = NSLock()
    private var wasCancelled: Bool = false
    private var outcomes: [(any Error)?] = []

    init(information: AVAssetResourceLoadingContentInformationRequest?, data: AVAssetResourceLoadingDataRequest?) {
        contentInformationRequest = information
        dataRequest = data
    }

    public var isCancelled: Bool { lock.withLock { wasCancelled } }
    public var isFinished: Bool { lock.withLock { !outcomes.isEmpty } }
    public var standInError: (any Error)? { lock.withLock { outcomes.first ?? nil } }

    public func finishLoading() { finishLoading(with: nil) }
    public func finishLoading(with error: (any Error)?) { lock.withLock { outcomes.append(error) } }

    func cancel() { lock.withLock { wasCancelled = true } }
}

open class AVAssetResourceLoadingContentInformationRequest: NSObject {
    public var contentType: String?
    public var contentLength: Int64 = 0
    public var isByteRangeAccessSupported: Bool = false
    public var isEntireLengthAvailableOnDemand: Bool = false
}

open class AVAssetResourceLoadingDataRequest: NSObject {
    public let requestedOffset: Int64
    public let requestedLength: Int
    public let requestsAllDataToEndOfResource: Bool
    private let lock = NSLock()
    private var pieces: [Data] = []

    init(offset: Int64, length: Int, toEnd: Bool) {
        requestedOffset = offset
        requestedLength = length
        requestsAllDataToEndOfResource = toEnd
    }

    public var currentOffset: Int64 { standInPieces.reduce(requestedOffset) { $0 + Int64($1.count) } }
    public var standInPieces: [Data] { lock.withLock { pieces } }

    /// The data is kept, not copied.
    public func respond(with data: Data) { lock.withLock { pieces.append(data) } }
}
