package v1

// Vault is not built yet.
type Vault struct{}
