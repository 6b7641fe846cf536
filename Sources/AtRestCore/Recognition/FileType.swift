/// A kind of file that can be told from its first bytes. Later releases may add kinds.
public struct FileType: Hashable, Sendable, CustomStringConvertible {
    /// A short, stable name, such as `png`.
    public let name: String
    /// Words for people, such as "PNG image".
    public let description: String
    /// The extensions that such files usually have, in lower case.
    public let extensions: [String]

    private init(_ name: String, _ description: String, _ extensions: String) {
        self.name = name
        self.description = description
        self.extensions = extensions.split(separator: " ").map(String.init)
    }

    /// A PNG image.
    public static let png = FileType("png", "PNG image", "png apng")
    /// A JPEG image.
    public static let jpeg = FileType("jpeg", "JPEG image", "jpg jpeg jpe jfif")
    /// A GIF image.
    public static let gif = FileType("gif", "GIF image", "gif")
    /// A HEIC or other HEIF image.
    public static let heic = FileType("heic", "HEIC image", "heic heif heics hif")
    /// A WebP image.
    public static let webp = FileType("webp", "WebP image", "webp")
    /// A PDF document.
    public static let pdf = FileType("pdf", "PDF document", "pdf")
    /// A ZIP archive, or a format built on one.
    public static let zip = FileType("zip", "ZIP archive", "zip ipa apk jar docx xlsx pptx epub odt")
    /// Data compressed with gzip.
    public static let gzip = FileType("gzip", "gzip data", "gz tgz svgz")
    /// MP4 video or audio.
    public static let mp4 = FileType("mp4", "MP4 media", "mp4 m4v m4a m4b 3gp")
    /// A QuickTime movie.
    public static let mov = FileType("mov", "QuickTime movie", "mov qt")
    /// MP3 audio.
    public static let mp3 = FileType("mp3", "MP3 audio", "mp3")
    /// An ordinary SQLite database.
    public static let sqlite = FileType("sqlite", "SQLite database", "sqlite sqlite3 db")
    /// A database in AtRest's native format.
    public static let encryptedDatabase = FileType("atrest-database", "AtRest encrypted database", "")
    /// A binary or XML property list.
    public static let propertyList = FileType("plist", "property list", "plist")
    /// UTF-8 text.
    public static let text = FileType("text", "text", "txt md csv json xml html log")
    /// An age file, binary or armored.
    public static let age = FileType("age", "age file", "age")
    /// The salted output of `openssl enc` or CryptoJS, binary or in base64.
    public static let openSSL = FileType("openssl", "openssl enc data", "")
    /// RNCryptor data. Its signature is two bytes and a size, which about one random file in 250,000 also has.
    public static let rnCryptor = FileType("rncryptor", "RNCryptor data", "")
    /// Bytes with no signature. Tink files are among them.
    public static let unknown = FileType("unknown", "unknown", "")

    private static let withExtensions: [FileType] = [
        png, jpeg, gif, heic, webp, pdf, zip, gzip, mp4, mov, mp3, sqlite, propertyList, text, age,
    ]

    /// The type with a stored name. One from a later release keeps its name.
    package init(name: String) {
        let all = Self.withExtensions + [.encryptedDatabase, .openSSL, .rnCryptor]
        self = all.first { $0.name == name } ?? FileType(name, name, "")
    }

    /// The type that a file name's extension claims, if it claims one.
    public init?(claimedByName fileName: String) {
        let parts = (fileName.split(separator: "/").last ?? "").split(separator: ".")
        guard parts.count > 1, let suffix = parts.last?.lowercased(),
            let type = Self.withExtensions.first(where: { $0.extensions.contains(suffix) })
        else { return nil }
        self = type
    }

    /// Whether content of this type is what a name that claims `other` promises.
    package func satisfies(_ other: FileType) -> Bool {
        self == other || (self == .propertyList && other == .text) || (self == .encryptedDatabase && other == .sqlite)
    }
}
