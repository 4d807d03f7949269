package v1

// GCPSecretManager is not built yet.
type GCPSecretManager struct{}
