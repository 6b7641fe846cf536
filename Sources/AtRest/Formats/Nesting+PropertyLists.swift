import Foundation

extension Nesting {
    /// The same for Foundation's objects, such as a value from `UserDefaults`.
    package static func check(object: Any, named name: @autoclosure () -> String, limits: Limits) throws {
        try check(depth(ofObject: object, limit: limits.nestingDepth), of: name(), limits: limits)
    }

    /// For a property list in XML, or in the old text form that has parentheses for arrays.
    static func depth(ofTextPropertyList text: Data) -> Int {
        var rest = Array(text.filter { $0 != 0 })[...]
        let isXML = rest.first { (0x21..<0x7F).contains($0) } == UInt8(ascii: "<")
        var counter = Counter()
        while !rest.isEmpty {
            if isXML { takeXML(from: &rest, counter: &counter) } else { takeOldStyle(from: &rest, counter: &counter) }
        }
        // The outermost `plist` only wraps the list.
        return isXML ? counter.deepest - 1 : counter.deepest
    }

    /// It stops counting once over `limit`.
    private static func depth(ofObject root: Any, limit: Int) -> Int {
        var level = [root]
        var depth = 0
        while depth <= limit {
            let containers = level.compactMap(elements(of:))
            guard !containers.isEmpty else { break }
            depth += 1
            level = Array(containers.joined())
        }
        return depth
    }

    private static func elements(of object: Any) -> [Any]? {
        // A cast that fails is slow.
        let scalars: [Any.Type] = [String.self, Int.self, Bool.self, Double.self, Data.self, Date.self, NSNumber.self]
        guard !scalars.contains(where: { $0 == type(of: object) }) else { return nil }
        if let members = object as? [AnyHashable: Any] { return Array(members.values) }
        return object as? [Any]
    }

    private static func takeXML(from rest: inout ArraySlice<UInt8>, counter: inout Counter) {
        rest = rest.drop { $0 != UInt8(ascii: "<") }
        if skip(from: "<!--", through: "-->", in: &rest) || skip(from: "<![CDATA[", through: "]]>", in: &rest)
            || skip(from: "<?", through: "?>", in: &rest)
        {
            return
        }
        let tag = rest.prefix { $0 != UInt8(ascii: ">") }
        rest = rest.dropFirst(tag.count + 1)
        for name in ["array", "dict", "plist"] {
            if tag.dropFirst().starts(with: name.utf8) {
                counter.open()
                if tag.last == UInt8(ascii: "/") { counter.close() }
                return
            }
            if tag.starts(with: "</".utf8), tag.dropFirst(2).starts(with: name.utf8) { return counter.close() }
        }
    }

    private static func takeOldStyle(from rest: inout ArraySlice<UInt8>, counter: inout Counter) {
        if skip(from: "/*", through: "*/", in: &rest) { return }
        if rest.starts(with: "//".utf8) {
            rest = rest.drop { $0 != 0x0A && $0 != 0x0D }
            return
        }
        let byte = rest.removeFirst()
        switch byte {
        case UInt8(ascii: "("), UInt8(ascii: "{"): counter.open()
        case UInt8(ascii: ")"), UInt8(ascii: "}"): counter.close()
        case UInt8(ascii: "\""), UInt8(ascii: "'"):
            while let next = rest.popFirst(), next != byte {
                if next == UInt8(ascii: "\\") { rest = rest.dropFirst() }
            }
        case UInt8(ascii: "0")...UInt8(ascii: ":"), UInt8(ascii: "A")...UInt8(ascii: "z"):
            // A word such as http://x has no comment in it.
            rest = rest.drop { $0 == UInt8(ascii: "/") }
        default: break
        }
    }

    /// Returns whether `rest` began with `start`.
    private static func skip(from start: String, through end: String, in rest: inout ArraySlice<UInt8>) -> Bool {
        guard rest.starts(with: start.utf8) else { return false }
        rest = rest.dropFirst(start.utf8.count)
        while !rest.isEmpty, !rest.starts(with: end.utf8) { rest = rest.dropFirst() }
        rest = rest.dropFirst(end.utf8.count)
        return true
    }
}
