import AtRestCore

/// What a store remembers of a migration step. With only a count, an edited list could skip a column unnoticed.
package struct StepRecord: Codable, Sendable {
    package enum Kind: String, Codable, Sendable { case encrypt, reindex, rotate, decrypt }

    let kind: Kind
    let field: String?
    let spec: FieldSpec?

    package init(_ kind: Kind, field: String? = nil, spec: FieldSpec? = nil) {
        self.kind = kind
        self.field = field ?? spec?.name
        self.spec = spec
    }

    private var phrase: String { kind.rawValue + (field.map { " " + quoted($0) } ?? "") }

    /// Throws unless running the rest of `listed` gives what running all of it on a new store would.
    static func check(_ done: [StepRecord], areStartOf listed: [StepRecord]) throws {
        guard done.count <= listed.count else {
            throw AtRestError(
                .unsupported, "the store has had \(done.count) steps, and only \(listed.count) are known",
                hint: "it is from a later version of the app")
        }
        for (index, (old, new)) in zip(done, listed).enumerated() {
            guard old.kind == new.kind, old.field == new.field else {
                throw AtRestError(
                    .invalidArgument,
                    "step \(index + 1) of this store was to \(old.phrase), and is now to \(new.phrase)",
                    hint: "put the list back as it was, and add new steps at its end")
            }
            guard old.spec == new.spec || listed[(index + 1)...].contains(where: { $0.field == new.field }) else {
                throw AtRestError(
                    .invalidArgument, "the field \(quoted(new.field ?? "")) has changed since its last step",
                    hint: "add a step for it at the end of the list: reindex, or reseal in Core Data")
            }
        }
    }
}
