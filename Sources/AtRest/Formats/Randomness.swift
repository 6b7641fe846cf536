import Foundation

extension Data {
    /// Whether the byte values are as even as chance makes them. Well-compressed data passes too.
    package var looksRandom: Bool {
        guard count >= 256 else { return false }
        var counts = [Double](repeating: 0, count: 256)
        for byte in self { counts[Int(byte)] += 1 }
        let expected = Double(count) / 256
        // Chi-squared with 255 degrees of freedom: 400 is more than six standard deviations above the mean.
        var chiSquared = 0.0
        for count in counts { chiSquared += (count - expected) * (count - expected) / expected }
        return chiSquared < 400
    }
}
