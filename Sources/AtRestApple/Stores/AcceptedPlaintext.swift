/// Data that Core Data or SwiftData keeps beside the store, where no encryption of the store reaches it.
///
/// A store that has any is refused, unless you name it in `accepting`.
public struct AcceptedPlaintext: Hashable, Sendable, CustomStringConvertible {
    /// As you would write it, such as `.externalStorage("Note.photo")`.
    public let description: String

    /// The large values of an attribute that allows external storage. Name it as `Entity.attribute`.
    public static func externalStorage(_ attribute: String) -> AcceptedPlaintext {
        Self(".externalStorage", of: attribute)
    }

    /// The values of an attribute that Spotlight indexes. Name it as `Entity.attribute`.
    public static func spotlight(_ attribute: String) -> AcceptedPlaintext { Self(".spotlight", of: attribute) }

    /// The section names and the order that a fetched-results controller keeps under a cache name.
    public static func cache(_ name: String) -> AcceptedPlaintext { Self(".cache", of: name) }

    /// What a store that is mirrored to CloudKit uploads, and the assets that wait for that in a folder of their own.
    public static let cloudKit = AcceptedPlaintext(description: ".cloudKit")
}

extension AcceptedPlaintext {
    private init(_ kind: String, of name: String) {
        description = "\(kind)(\(name.debugDescription))"
    }
}
