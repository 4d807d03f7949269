package v1

// AzureKeyVault is not built yet.
type AzureKeyVault struct{}
