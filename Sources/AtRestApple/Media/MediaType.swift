import AtRest
import Foundation

/// Chooses the uniform type identifier that AVFoundation needs before it reads anything.
enum MediaType {
    /// The caller's own if there is one, and otherwise what the content's signature says.
    static func identifier(of source: any ByteRangeSource, given: String?) throws -> String {
        if let given {
            guard !given.isEmpty, !given.contains("/") else {
                throw AtRestError(
                    .invalidArgument, "the media type is not a uniform type identifier",
                    hint: "pass one such as public.mpeg-4, and not a MIME type")
            }
            return given
        }
        var start = try ServedRange(of: source, offset: 0, length: FileType.sampleSize)
        guard let identifier = identifier(recognizing: try start.nextPiece() ?? Data(), fileSize: source.length) else {
            throw AtRestError(
                .unsupported, "the content is not a known kind of video or audio", hint: "pass its typeIdentifier")
        }
        return identifier
    }

    private static func identifier(recognizing sample: Data, fileSize: Int64) -> String? {
        func has(_ text: String, at offset: Int = 0) -> Bool { sample.dropFirst(offset).starts(with: text.utf8) }

        switch FileType(recognizing: sample, fileSize: fileSize) {
        case .mp4 where has("M4A ", at: 8) || has("M4B ", at: 8): return "com.apple.m4a-audio"
        case .mp4 where has("M4V", at: 8): return "com.apple.m4v-video"
        case .mp4 where has("3gp", at: 8): return "public.3gpp"
        case .mp4: return "public.mpeg-4"
        case .mov: return "com.apple.quicktime-movie"
        case .mp3: return "public.mp3"
        case .unknown where has("RIFF") && has("WAVE", at: 8): return "com.microsoft.waveform-audio"
        case .unknown where has("FORM") && has("AIFF", at: 8): return "public.aiff-audio"
        case .unknown where has("FORM") && has("AIFC", at: 8): return "public.aifc-audio"
        case .unknown where has("caff"): return "com.apple.coreaudio-format"
        case .unknown where has("fLaC"): return "org.xiph.flac"
        default: return nil
        }
    }
}
