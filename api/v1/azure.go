package v1

// AzureKeyVault says which vault to read, and as whom. Without serviceAccount,
// clientSecret, clientCertificate or managedIdentity it uses the controller's
// own identity.
//
// +kubebuilder:validation:XValidation:rule="[has(self.serviceAccount), has(self.clientSecret), has(self.clientCertificate), has(self.managedIdentity) && self.managedIdentity].filter(set, set).size() <= 1",message="set at most one of serviceAccount, clientSecret, clientCertificate and managedIdentity"
// +kubebuilder:validation:XValidation:rule="has(self.clientID) || !(has(self.clientSecret) || has(self.clientCertificate))",message="clientSecret and clientCertificate need clientID"
type AzureKeyVault struct {
	// The vault's URL, such as https://shop.vault.azure.net. National clouds need
	// no further setting.
	URL HTTPSOrigin `json:"url"`
	// The Microsoft Entra tenant. The default is in the service account's
	// azure.workload.identity/tenant-id annotation, or else is the vault's.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9.-]+$')",message="give the tenant's id or domain"
	TenantID string `json:"tenantID,omitempty"`
	// The client id of the application or managed identity. The default is in the
	// service account's azure.workload.identity/client-id annotation.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	ClientID string `json:"clientID,omitempty"`
	// Logs in with workload identity, as the application that trusts this service
	// account. Its default audience is api://AzureADTokenExchange.
	ServiceAccount *ServiceAccountRef `json:"serviceAccount,omitempty"`
	// Logs in with the client secret in this key of a Secret.
	ClientSecret *KeyRef `json:"clientSecret,omitempty"`
	// Logs in with the certificate and RSA key in this key of a Secret, as PEM or
	// as PKCS#12 without a password.
	ClientCertificate *KeyRef `json:"clientCertificate,omitempty"`
	// Logs in as a managed identity of the controller's node: the one with
	// clientID, or else the system-assigned one.
	ManagedIdentity bool `json:"managedIdentity,omitempty"`
	// Where to log in. The default is the login host of the vault's cloud.
	AuthorityHost HTTPSOrigin `json:"authorityHost,omitempty"`
}

// An HTTPSOrigin is a URL without a path.
//
// +kubebuilder:validation:MaxLength=300
// +kubebuilder:validation:XValidation:rule="self.matches('^https://[^/?#@ ]+/?$')",message="give a URL of the form https://HOST"
type HTTPSOrigin string
