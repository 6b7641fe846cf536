// A stand-in, for the manual's samples. Declarations: AVPlayer.h and AVPlayerItem.h. It plays nothing.
import Foundation

open class AVPlayerItem: NSObject {
    public let asset: AVAsset

    public init(asset: AVAsset) { self.asset = asset }
}

open class AVPlayer: NSObject {
    public let currentItem: AVPlayerItem?
    public var automaticallyWaitsToMinimizeStalling: Bool = true

    public init(playerItem item: AVPlayerItem?) { currentItem = item }

    public func play() {}
}
