import Foundation

/// How deeply arrays and dictionaries lie inside each other. It is found without recursion, before a parser recurses.
package enum Nesting {
    /// Throws `limitExceeded` for a depth over the limit. `name` is that of the document.
    package static func check(_ depth: Int, of name: @autoclosure () -> String, limits: Limits) throws {
        guard depth > limits.nestingDepth else { return }
        throw AtRestError.overLimit(
            "\(name()) is nested more deeply than the limit of \(limits.nestingDepth) levels", raise: "nestingDepth")
    }

    package static func depth(ofJSON text: Data) -> Int {
        var counter = Counter()
        var isInString = false
        var isEscaped = false
        // Without its zeros, UTF-16 has the same brackets.
        for byte in text where byte != 0 {
            if isInString {
                isInString = isEscaped || byte != UInt8(ascii: "\"")
                isEscaped = !isEscaped && byte == UInt8(ascii: "\\")
                continue
            }
            switch byte {
            case UInt8(ascii: "\""): isInString = true
            case UInt8(ascii: "["), UInt8(ascii: "{"): counter.open()
            case UInt8(ascii: "]"), UInt8(ascii: "}"): counter.close()
            default: break
            }
        }
        return counter.deepest
    }

    package struct Counter {
        private var current: Int = 0
        package private(set) var deepest: Int = 0

        package init() {}

        package mutating func open() {
            current += 1
            deepest = max(deepest, current)
        }

        package mutating func close() { current = max(0, current - 1) }
    }
}
