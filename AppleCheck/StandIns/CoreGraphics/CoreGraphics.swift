// A stand-in. The declarations are from CGDataProvider.h and its generated Swift interface, and from
// https://developer.apple.com/documentation/coregraphics/ + cgdataprovider and cgdataproviderdirectcallbacks.
@_exported import Foundation

public typealias CGDataProviderGetBytePointerCallback = @convention(c) (UnsafeMutableRawPointer?) -> UnsafeRawPointer?
public typealias CGDataProviderReleaseBytePointerCallback =
    @convention(c) (UnsafeMutableRawPointer?, UnsafeRawPointer) -> Void
public typealias CGDataProviderGetBytesAtPositionCallback =
    @convention(c) (UnsafeMutableRawPointer?, UnsafeMutableRawPointer, off_t, Int) -> Int
public typealias CGDataProviderReleaseInfoCallback = @convention(c) (UnsafeMutableRawPointer?) -> Void

public struct CGDataProviderDirectCallbacks {
    public var version: UInt32
    public var getBytePointer: CGDataProviderGetBytePointerCallback?
    public var releaseBytePointer: CGDataProviderReleaseBytePointerCallback?
    public var getBytesAtPosition: CGDataProviderGetBytesAtPositionCallback?
    public var releaseInfo: CGDataProviderReleaseInfoCallback?

    public init(
        version: UInt32, getBytePointer: CGDataProviderGetBytePointerCallback?,
        releaseBytePointer: CGDataProviderReleaseBytePointerCallback?,
        getBytesAtPosition: CGDataProviderGetBytesAtPositionCallback?, releaseInfo: CGDataProviderReleaseInfoCallback?
    ) {
        self.version = version
        self.getBytePointer = getBytePointer
        self.releaseBytePointer = releaseBytePointer
        self.getBytesAtPosition = getBytesAtPosition
        self.releaseInfo = releaseInfo
    }
}

public class CGDataProvider {
    private let info: UnsafeMutableRawPointer?
    private let size: off_t
    private let callbacks: CGDataProviderDirectCallbacks

    public init?(
        directInfo info: UnsafeMutableRawPointer?, size: off_t, callbacks: UnsafePointer<CGDataProviderDirectCallbacks>
    ) {
        guard size > 0, callbacks.pointee.version == 0, callbacks.pointee.getBytesAtPosition != nil else { return nil }
        self.info = info
        self.size = size
        self.callbacks = callbacks.pointee
    }

    deinit { callbacks.releaseInfo?(info) }

    /// Apple's is a `CFData?`, which Linux lacks. Both convert with `as Data?`.
    public var data: NSData? {
        let bytes = standInRead(at: 0, count: Int(size))
        return bytes.count == size ? NSData(data: bytes) : nil
    }

    /// Not Apple's: one call of the callback, as a decoder makes it.
    public func standInRead(at position: off_t, count: Int) -> Data {
        let buffer = UnsafeMutableRawPointer.allocate(byteCount: count, alignment: 1)
        defer { buffer.deallocate() }
        return Data(bytes: buffer, count: callbacks.getBytesAtPosition?(info, buffer, position, count) ?? 0)
    }
}
