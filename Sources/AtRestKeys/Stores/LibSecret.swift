#if !APPLE
import AtRestCore
import Foundation

/// One connection to the Secret Service, through libsecret loaded at run time.
///
/// It lasts for one operation, because libsecret learns that a keyring was locked only from a main loop, which we lack.
final class LibSecret {
    private typealias Pointer = UnsafeMutableRawPointer?
    private typealias ErrorSlot = UnsafeMutablePointer<UnsafeMutableRawPointer?>
    private typealias Text = UnsafePointer<CChar>?

    final class Item {
        private let library: LibSecret
        fileprivate let item: UnsafeMutableRawPointer?

        fileprivate init(_ item: UnsafeMutableRawPointer?, of library: LibSecret) {
            self.item = item
            self.library = library
        }

        deinit { library.free(item, with: "g_object_unref") }

        var isLocked: Bool { library.flag("secret_item_get_locked", of: item) }

        /// On the bus. It starts with that of its keyring.
        var path: String { library.path(of: item) }

        func attribute(_ name: String) -> String? {
            let table = library.object("secret_item_get_attributes", of: item)
            defer { library.free(table, with: "g_hash_table_unref") }
            let lookUp = library.function("g_hash_table_lookup", (@convention(c) (Pointer, Text) -> Text).self)
            return lookUp(table, name).map(String.init(cString:))
        }

        func secret() throws -> SecretBytes {
            try library.perform("secret_item_load_secret_sync", on: item)
            guard let value = library.object("secret_item_get_secret", of: item) else {
                throw AtRestError(.busy, "the keyring did not give out the secret")
            }
            defer { library.free(value, with: "secret_value_unref") }
            var count = 0
            let get = library.function(
                "secret_value_get", (@convention(c) (Pointer, UnsafeMutablePointer<Int>) -> Pointer).self)
            let start = get(value, &count)
            return SecretBytes(UnsafeRawBufferPointer(start: start, count: start == nil ? 0 : count))
        }

        func replaceSecret(with secret: SecretBytes) throws {
            let value = library.makeValue(secret)
            defer { library.free(value, with: "secret_value_unref") }
            let replace = library.function(
                "secret_item_set_secret_sync", (@convention(c) (Pointer, Pointer, Pointer, ErrorSlot) -> Int32).self)
            guard try library.checking({ replace(item, value, nil, $0) }) != 0 else {
                throw AtRestError(.keyUnavailable, "the keyring did not take the secret")
            }
        }

        func delete() throws { try library.perform("secret_item_delete_sync", on: item) }
    }

    private static let openSession: Int32 = 2
    private static let searchAll: Int32 = 2

    private static let peer: String = "org.freedesktop.secrets"
    private static let serviceInterface: String = "org.freedesktop.Secret.Service"

    private let handle: UnsafeMutableRawPointer
    private var service: Pointer = nil

    init(libraryName: String) throws {
        // Never closed, since GLib starts a thread. The newest call that we need shows whether it has them all.
        guard let handle = dlopen(libraryName, RTLD_NOW), dlsym(handle, "secret_service_open_sync") != nil else {
            throw AtRestError(
                .keyUnavailable, "libsecret is not installed",
                hint: "install libsecret-1-0, and a keyring such as gnome-keyring")
        }
        self.handle = handle
        // Until this is called, the service's own errors arrive with no number.
        _ = function("secret_error_get_quark", (@convention(c) () -> UInt32).self)()
        let type = function("secret_service_get_type", (@convention(c) () -> UInt).self)()
        let open = function(
            "secret_service_open_sync", (@convention(c) (UInt, Text, Int32, Pointer, ErrorSlot) -> Pointer).self)
        service = try checking { open(type, nil, Self.openSession, nil, $0) }
    }

    deinit { free(service, with: "g_object_unref") }

    /// Nil when there is none.
    func defaultKeyring() throws -> (path: String, isLocked: Bool)? {
        let find = function(
            "secret_collection_for_alias_sync",
            (@convention(c) (Pointer, Text, Int32, Pointer, ErrorSlot) -> Pointer).self)
        guard let keyring = try checking({ find(service, "default", 0, nil, $0) }) else { return nil }
        defer { free(keyring, with: "g_object_unref") }
        return (path(of: keyring), flag("secret_collection_get_locked", of: keyring))
    }

    /// Asks for access to single items, and returns whether all were granted. The service may ask the user.
    func unlock(_ items: [Item], mayPrompt: Bool) throws -> Bool {
        guard mayPrompt else {
            // A path holds only letters, digits, underscores and slashes.
            let paths = items.map { "objectpath '\($0.path)'" }.joined(separator: ", ")
            let answer = try callOnBus(Self.peer, Self.serviceInterface, "Unlock", "([\(paths)],)")
            return items.allSatisfy { answer.contains("'\($0.path)'") }
        }
        let append = function("g_list_append", (@convention(c) (Pointer, Pointer) -> Pointer).self)
        var list: Pointer = nil
        defer { free(list, with: "g_list_free") }
        for item in items { list = append(list, item.item) }
        let unlock = function(
            "secret_service_unlock_sync", (@convention(c) (Pointer, Pointer, Pointer, Pointer, ErrorSlot) -> Int32).self
        )
        return try checking { unlock(service, list, nil, nil, $0) } == items.count
    }

    /// It unlocks nothing.
    func search(_ attributes: [String: String]) throws -> [Item] {
        let search = function(
            "secret_service_search_sync",
            (@convention(c) (Pointer, Pointer, Pointer, Int32, Pointer, ErrorSlot) -> Pointer).self)
        let list = try withTable(attributes) { table in
            try checking { search(service, nil, table, Self.searchAll, nil, $0) }
        }
        defer { free(list, with: "g_list_free") }
        var items: [Item] = []
        var next = list
        while let node = next {
            // A node is its data, and then the next node.
            items.append(Item(node.load(as: Pointer.self), of: self))
            next = node.load(fromByteOffset: MemoryLayout<Pointer>.stride, as: Pointer.self)
        }
        return items
    }

    /// Replaces an item that has the same attributes.
    func store(_ secret: SecretBytes, attributes: [String: String], label: String) throws {
        let value = makeValue(secret)
        defer { free(value, with: "secret_value_unref") }
        let store = function(
            "secret_service_store_sync",
            (@convention(c) (Pointer, Pointer, Pointer, Text, Text, Pointer, Pointer, ErrorSlot) -> Int32).self)
        let status = try withTable(attributes) { table in
            try checking { store(service, nil, table, "default", label, value, nil, $0) }
        }
        guard status != 0 else {
            throw AtRestError(.keyUnavailable, "the keyring did not take the secret")
        }
    }

    /// The service answers with a prompt where one is needed, and nothing is shown unless that is then asked for.
    func unlockIfThatNeedsNoPrompt() throws {
        let keyring = "([objectpath '/org/freedesktop/secrets/aliases/default'],)"
        _ = try callOnBus(Self.peer, Self.serviceInterface, "Unlock", keyring)
    }

    /// A sandbox may refuse the name, and then `body` runs without it.
    func owningBusName(_ name: String, _ body: () throws -> Void) throws {
        let bus = "org.freedesktop.DBus"
        // Flag 4 is not to queue, and answer 3 that someone else has it.
        try waitForTurn { (try? callOnBus(bus, bus, "RequestName", "('\(name)', uint32 4)")) != "(3,)" }
        defer { _ = try? callOnBus(bus, bus, "ReleaseName", "('\(name)',)") }
        try body()
    }

    /// The caller frees it.
    private func makeValue(_ secret: SecretBytes) -> Pointer {
        let make = function("secret_value_new", (@convention(c) (UnsafeRawPointer?, Int, Text) -> Pointer).self)
        return secret.buffer.withPointer { make($0, secret.count, "application/octet-stream") }
    }

    /// The arguments and the answer are in GVariant's text form.
    private func callOnBus(_ peer: String, _ interface: String, _ method: String, _ arguments: String) throws -> String
    {
        let parse = function(
            "g_variant_parse", (@convention(c) (Pointer, Text, Text, Pointer, ErrorSlot) -> Pointer).self)
        let call = function(
            "g_dbus_connection_call_sync",
            (@convention(c) (Pointer, Text, Text, Text, Text, Pointer, Pointer, Int32, Int32, Pointer, ErrorSlot) ->
                Pointer).self)
        let connection = object("g_dbus_proxy_get_connection", of: service)
        let path = "/" + peer.replacingOccurrences(of: ".", with: "/")
        let values = try checking { parse(nil, arguments, nil, nil, $0) }
        defer { free(values, with: "g_variant_unref") }
        let answer = try checking { call(connection, peer, path, interface, method, values, nil, 0, -1, nil, $0) }
        defer { free(answer, with: "g_variant_unref") }
        let text = function("g_variant_print", (@convention(c) (Pointer, Int32) -> Pointer).self)(answer, 0)
        defer { free(text, with: "g_free") }
        return text.map { String(cString: $0.assumingMemoryBound(to: CChar.self)) } ?? ""
    }

    private func function<Function>(_ name: String, _ type: Function.Type) -> Function {
        unsafeBitCast(dlsym(handle, name), to: type)
    }
    private func object(_ name: String, of owner: Pointer) -> Pointer {
        function(name, (@convention(c) (Pointer) -> Pointer).self)(owner)
    }
    private func path(of proxy: Pointer) -> String {
        let path = function("g_dbus_proxy_get_object_path", (@convention(c) (Pointer) -> Text).self)(proxy)
        return path.map(String.init(cString:)) ?? ""
    }
    private func flag(_ name: String, of owner: Pointer) -> Bool {
        function(name, (@convention(c) (Pointer) -> Int32).self)(owner) != 0
    }

    private func free(_ object: Pointer, with name: String) {
        if object != nil { function(name, (@convention(c) (Pointer) -> Void).self)(object) }
    }

    private func perform(_ name: String, on object: Pointer) throws {
        let call = function(name, (@convention(c) (Pointer, Pointer, ErrorSlot) -> Int32).self)
        guard try checking({ call(object, nil, $0) }) != 0 else {
            throw AtRestError(.keyUnavailable, "the keyring refused")
        }
    }

    private func withTable<Result>(_ attributes: [String: String], _ body: (Pointer) throws -> Result) rethrows
        -> Result
    {
        let make = function(
            "g_hash_table_new_full", (@convention(c) (Pointer, Pointer, Pointer, Pointer) -> Pointer).self)
        let table = make(
            dlsym(handle, "g_str_hash"), dlsym(handle, "g_str_equal"), dlsym(handle, "g_free"), dlsym(handle, "g_free"))
        defer { free(table, with: "g_hash_table_unref") }
        let copy = function("g_strdup", (@convention(c) (Text) -> Pointer).self)
        let insert = function("g_hash_table_insert", (@convention(c) (Pointer, Pointer, Pointer) -> Int32).self)
        for (name, value) in attributes { _ = insert(table, copy(name), copy(value)) }
        return try body(table)
    }

    /// By number, since the messages are translated.
    private static func meansVanishedObject(domain: String?, code: Int32) -> Bool {
        switch domain {
        // An unknown method, object or interface. Services differ in which they answer for a path that is gone.
        case "g-dbus-error-quark": [19, 41, 42].contains(code)
        // NoSuchObject.
        case "secret-error": code == 3
        default: false
        }
    }

    private func checking<Result>(_ call: (ErrorSlot) -> Result) throws -> Result {
        var error: Pointer = nil
        let result = call(&error)
        guard let error else { return result }
        defer { free(error, with: "g_error_free") }
        throw explain(error)
    }

    private func explain(_ error: UnsafeMutableRawPointer) -> AtRestError {
        // A GError is a domain, a code and a message.
        let nameOfDomain = function("g_quark_to_string", (@convention(c) (UInt32) -> Text).self)
        let domain = nameOfDomain(error.load(as: UInt32.self)).map(String.init(cString:))
        let code = error.load(fromByteOffset: 4, as: Int32.self)
        let message = error.load(fromByteOffset: 8, as: Text.self).map(String.init(cString:)) ?? ""
        if service != nil, Self.meansVanishedObject(domain: domain, code: code) {
            return AtRestError(.busy, "the keyring changed while it was being read")
        }
        switch (domain, code) {
        case ("g-dbus-error-quark", 2), ("g-dbus-error-quark", 3):
            return AtRestError(
                .keyUnavailable, "no Secret Service is running on the session bus",
                hint: "install and start one, such as gnome-keyring")
        case ("g-io-error-quark", _) where service == nil, ("g-spawn-exit-error-quark", _), ("g-exec-error-quark", _):
            return AtRestError(
                .keyUnavailable, "there is no session bus on which to reach a keyring",
                hint: "use a desktop session or dbus-run-session, or another kind of key")
        default:
            return AtRestError(.keyUnavailable, "the Secret Service failed: \(message.escapingControls)")
        }
    }
}
#endif
