import AtRestCore

/// Takes a store through a list of steps. SQLite and Core Data each conform a type, which knows how to rewrite values.
///
/// Every call may be repeated after a kill, so the store's own record says how far it is.
package protocol FieldMigration {
    associatedtype Step

    /// What the store remembers of a step.
    func record(of step: Step) -> StepRecord

    /// As the store has them now. Another process may have added to them.
    func finishedSteps() throws -> [StepRecord]

    /// Converts every value, and builds the tokens and ranks. `number` counts from zero.
    func perform(_ step: Step, number: Int) throws

    /// Adds a step to the finished ones, unless someone else has.
    func markFinished(_ record: StepRecord, number: Int) throws

    /// Rebuilds what has gone out of date by itself, as ranks do when the system changes a collation.
    func refreshIndexes(after steps: [Step]) throws

    /// Removes old values from free pages and logs, if any step has left some.
    func purge() throws
}

extension FieldMigration {
    /// Runs the steps that the store has not had yet. It refuses a list whose start is not what the store has had.
    package func run(_ steps: [Step]) throws {
        let records = steps.map(record(of:))
        while true {
            let finished = try finishedSteps()
            try StepRecord.check(finished, areStartOf: records)
            let number = finished.count
            guard number < steps.count else { break }
            try perform(steps[number], number: number)
            try markFinished(records[number], number: number)
        }
        try refreshIndexes(after: steps)
        try purge()
    }
}
