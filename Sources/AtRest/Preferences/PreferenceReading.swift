/// A preference as one state of the catalog has it.
struct PreferenceReading: Sendable {
    /// Nil when it is not set.
    let value: StoredPreference?
    /// The value stands for as long as the catalog's change counter is this.
    var counter: UInt32?

    init(unsaved value: StoredPreference?) {
        self.value = value
    }

    init(of name: String, in tables: Tables) throws {
        value = try tables.preferences.value(named: name)
        counter = try tables.changeCounter()
    }
}
