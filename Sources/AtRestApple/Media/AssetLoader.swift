#if APPLE
import AVFoundation
import AtRest
import Foundation

/// Answers AVFoundation's requests. A request is touched only on `queue`, and its bytes are read elsewhere.
///
/// Unchecked, since NSObject is not Sendable: every property is a constant.
final class AssetLoader: NSObject, AVAssetResourceLoaderDelegate, @unchecked Sendable {
    /// Unchecked: not every SDK marks the request as Sendable, and it is only carried past the reading queue.
    private struct Transfer: @unchecked Sendable {
        let request: AVAssetResourceLoadingRequest
        /// Its own, so that a slow read holds up neither a seek nor a cancellation.
        let reading = DispatchQueue(label: "AtRest.read", autoreleaseFrequency: .workItem)
        var range: ServedRange
    }

    let queue = DispatchQueue(label: "AtRest.loader", autoreleaseFrequency: .workItem)
    private let source: any ByteRangeSource
    private let typeIdentifier: String
    private let onFailure: (@Sendable (any Error) -> Void)?

    init(source: any ByteRangeSource, typeIdentifier: String, onFailure: (@Sendable (any Error) -> Void)?) {
        self.source = source
        self.typeIdentifier = typeIdentifier
        self.onFailure = onFailure
        super.init()
    }

    func resourceLoader(
        _ resourceLoader: AVAssetResourceLoader,
        shouldWaitForLoadingOfRequestedResource loadingRequest: AVAssetResourceLoadingRequest
    ) -> Bool {
        if let information = loadingRequest.contentInformationRequest {
            information.contentType = typeIdentifier
            information.contentLength = source.length
            information.isByteRangeAccessSupported = true
            information.isEntireLengthAvailableOnDemand = true
        }
        guard let wanted = loadingRequest.dataRequest else {
            loadingRequest.finishLoading()
            return true
        }
        do {
            let length = wanted.requestsAllDataToEndOfResource ? nil : wanted.requestedLength
            let range = try ServedRange(of: source, offset: wanted.requestedOffset, length: length)
            readPiece(of: Transfer(request: loadingRequest, range: range))
        } catch {
            fail(loadingRequest, with: error)
        }
        return true
    }

    /// Holds self weakly, so that the reading ends with the asset.
    private func readPiece(of transfer: Transfer) {
        transfer.reading.async { [weak self, queue] in
            var advanced = transfer
            let piece = Result { try advanced.range.nextPiece() }
            queue.async { [weak self, advanced] in self?.deliver(piece, of: advanced) }
        }
    }

    private func deliver(_ piece: Result<Data?, any Error>, of transfer: Transfer) {
        guard !transfer.request.isCancelled else { return }
        switch piece {
        case .success(.some(let data)):
            transfer.request.dataRequest?.respond(with: data)
            readPiece(of: transfer)
        case .success(.none): transfer.request.finishLoading()
        case .failure(let error): fail(transfer.request, with: error)
        }
    }

    private func fail(_ request: AVAssetResourceLoadingRequest, with error: any Error) {
        onFailure?(error)
        request.finishLoading(with: error)
    }
}
#endif
