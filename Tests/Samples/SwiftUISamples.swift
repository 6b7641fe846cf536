#if STAND_INS
import AtRestApple
import SwiftData
import SwiftUI
import Testing

let hidesBalance = VaultPreferenceKey<Bool>("hidesBalance").withDefault(false)

struct PrivacyRow: View {
    @VaultPreference private var hidden: PreferenceState<Bool>

    init(vault: Vault) { _hidden = VaultPreference(hidesBalance, in: vault) }

    var body: some View {
        switch hidden {
        case .loading: ProgressView()
        case .available: if let isOn = $hidden.binding { Toggle("Hide the balance", isOn: isOn) }
        case .locked: Label("Locked", systemImage: "lock")
        case .unreadable(let error): Text(error.message)
        }
        if let error = $hidden.writeError { Text("Not saved: \(error.message)") }
    }
}

@Model nonisolated final class User: Identifiable {
    var uuid = UUID()
    var nameCiphertext: Data?
    var namePrefix: Int32 = 0

    init() {}

    func name(in field: Field<String>) throws -> String { try field.open(nameCiphertext, row: uuid) }

    func setName(_ name: String, in field: Field<String>) throws {
        let sealed = try field.seal(name, row: uuid)
        nameCiphertext = sealed.ciphertext
        namePrefix = sealed.prefixToken ?? 0
    }
}

struct Results: View {
    @Query private var candidates: [User]
    private let query: FieldQuery

    init(_ query: FieldQuery) {
        self.query = query
        let tokens = query.prefixTokens ?? []
        let wantsAll = query.prefixTokens == nil
        _candidates = Query(filter: #Predicate<User> { wantsAll || tokens.contains($0.namePrefix) })
    }

    var body: some View {

        switch Result(catching: { try query.filter(candidates) { ($0.nameCiphertext, $0.uuid) } }) {
        case .success(let users): List(users) { UserRow(user: $0) }
        case .failure(let error): Text(error.localizedDescription)
        }
    }
}

struct UserRow: View {
    let user: User

    var body: some View { Text(user.uuid.uuidString) }
}

@MainActor @Suite(.timeLimit(.minutes(5))) struct SwiftUISamples {
    let sandbox: Sandbox

    init() throws { sandbox = try Sandbox() }

    @Test func aPreference() async throws {
        let host = StandInHost()
        func shown() -> [String] { host.show(PrivacyRow(vault: sandbox.vault)).standInTexts }
        while shown() != ["Hide the balance: false"] { try await Task.sleep(for: .milliseconds(5)) }
        sandbox.vault.lock()
        while shown() == ["Hide the balance: false"] { try await Task.sleep(for: .milliseconds(5)) }
        #expect(shown() == ["Locked"])
    }

    @Test func theSwiftDataRecipe() throws {
        let field = try sandbox.vault.field(String.self, "User.name", search: .prefix)
        let users = [User(), User(), User()]
        for (user, name) in zip(users, ["Annika", "Anne", "Bo"]) { try user.setName(name, in: field) }
        standInModels = users
        #expect(try users[2].name(in: field) == "Bo")
        #expect(try Results(field.query(prefix: "anni")).standInTexts == [users[0].uuid.uuidString])
        #expect(try Results(field.query(prefix: "b")).standInTexts == [users[2].uuid.uuidString])
    }
}
#endif
