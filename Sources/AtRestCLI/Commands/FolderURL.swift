import AtRest
import Foundation

extension URL {
    /// A folder as it was typed. Foundation's own initializers would expand `~`, and take `link/..` for nothing.
    static func folder(_ path: String) throws -> URL {
        var components = URLComponents()
        components.scheme = "file"
        components.host = ""
        components.path = try FilePaths.resolvedFolder(path)
        guard let url = components.url else {
            throw AtRestError(.invalidArgument, "\(quoted(path)) is not a usable path")
        }
        return url
    }
}
