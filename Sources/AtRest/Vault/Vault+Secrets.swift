extension Vault {
    /// Small secrets that belong to this vault: they are under its keys, and go when it is destroyed with that store.
    /// So an app that is installed again cannot get them back, even though the store has outlived it.
    public func secrets(in store: some SecretStore, sealedBy device: (any KeyDevice)? = nil) -> Secrets {
        Secrets(
            in: state.isLight ? store.withoutPrompts() : store,
            sealedBy: state.isLight ? device?.withoutPrompts() : device,
            prefix: Protector.itemPrefix(vaultID: state.keys.vaultID) + "secret/",
            vaultKeys: state.keys.source(label: "AtRest vault secrets"),
            limits: state.limits)
    }
}
