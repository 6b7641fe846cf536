import AtRest

/// What the user typed for one command, checked against its description.
struct Arguments: Sendable {
    /// The words that call the command, such as `atrest encrypt`.
    let path: String
    var options: [(option: Option, value: String)] = []
    var operands: [String] = []

    subscript(option: Option) -> String? { values(of: option).first }

    func values(of option: Option) -> [String] { options.filter { $0.option == option }.map(\.value) }
    func has(_ option: Option) -> Bool { self[option] != nil }
    func operand(_ index: Int) -> String? { operands.indices.contains(index) ? operands[index] : nil }

    /// A count of bytes. One too large for any file means "as large as can be".
    func number(_ option: Option) throws -> Int64? {
        guard let text = self[option] else { return nil }
        guard !text.isEmpty, text.utf8.allSatisfy({ (0x30...0x39).contains($0) }) else {
            throw misuse("\(option.spelling) takes a whole number in digits, not \(quoted(text))")
        }
        return Int64(text) ?? .max
    }

    /// Refuses options from more than one of the groups.
    func allowOne(of groups: [Option]...) throws {
        let used = groups.compactMap { $0.first(where: has) }
        if used.count > 1 { throw misuse("\(used[0].spelling) cannot be used with \(used[1].spelling)") }
    }

    func require(_ needed: Option, for dependents: Option...) throws {
        if !has(needed), let option = dependents.first(where: has) {
            throw misuse("\(option.spelling) needs \(needed.spelling)")
        }
    }

    func misuse(_ cause: String, hint: String? = nil) -> AtRestError {
        AtRestError(.invalidArgument, cause, hint: hint ?? "see `\(path) --help`")
    }
}
