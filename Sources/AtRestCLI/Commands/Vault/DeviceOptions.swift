import AtRest

extension Option {
    static let device = Option(
        name: "device", value: .choice(["keychain", "secure-enclave", "secret-service", "tpm"]), repeats: true,
        help: "The system's secret store, or its hardware.")
    static let newPINFile = Option(
        name: "new-pin-file", value: .keyFile("F"), help: "The hardware opens the vault only with the PIN in this file."
    )
}

extension Arguments {
    /// The kinds that `--device` names, each of which this system has.
    func devices() throws -> Set<String> {
        let named = Set(values(of: .device))
        let known = [Platform.store.kind, Platform.hardware.kind]
        guard let other = named.subtracting(known).first else { return named }
        throw misuse("this system has no \(other)", hint: "use \(known.joined(separator: " or "))")
    }

    func deviceProtectors(pinOption: Option) throws -> [Protector] {
        let devices = try devices()
        let hardware = Platform.hardware
        guard devices.contains(hardware.kind) || !has(pinOption) else {
            throw misuse(
                "\(pinOption.spelling) needs --device \(hardware.kind)",
                hint: "without hardware, every PIN could be tried on a copy")
        }
        let pin = try passphraseFromFile(pinOption)
        var protectors: [Protector] = []
        if devices.contains(hardware.kind) { protectors.append(pin.map(Protector.hardware) ?? .device(hardware)) }
        if devices.contains(Platform.store.kind) { protectors.append(.platformStore) }
        return protectors
    }
}

extension Vault {
    /// For after a protector has been added. Whoever typed it has asked for it by name, and should know what follows.
    func warnAboutPIN(isNew: Bool) throws {
        let all = try protectors()
        guard all.contains(where: \.needsPIN) else { return }
        if isNew {
            Console.note(
                "atrest: warning: this command counts no attempts at the PIN, so whoever can use this device can try them all"
            )
        }
        for other in all where !other.needsPIN && !other.isRecoveryKey {
            Console.note("atrest: warning: the \(other.kind) protector \(other.id) opens the vault without the PIN")
        }
    }
}
