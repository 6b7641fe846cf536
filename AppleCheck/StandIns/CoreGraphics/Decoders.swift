// A stand-in, for the manual's samples. Declarations: CGPDFDocument.h, and ImageIO's CGImageSource.h. It decodes
// nothing, and keeps what it has read.
import Foundation

public class CGPDFDocument {
    public let standInBytes: Data

    public init?(_ provider: CGDataProvider) {
        guard let bytes = provider.data else { return nil }
        standInBytes = bytes as Data
    }
}

public struct CGImageSource { let provider: CGDataProvider }
public struct CGImage { public let standInBytes: Data }

public func CGImageSourceCreateWithDataProvider(_ provider: CGDataProvider, _ options: NSDictionary?) -> CGImageSource?
{
    CGImageSource(provider: provider)
}

public func CGImageSourceCreateImageAtIndex(_ source: CGImageSource, _ index: Int, _ options: NSDictionary?) -> CGImage?
{
    source.provider.data.map { CGImage(standInBytes: $0 as Data) }
}
