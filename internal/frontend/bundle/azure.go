package bundle

import (
	"strings"

	v1 "cistern.dev/cistern/api/v1"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/internal/store/azurekeyvault"
)

func (r references) azureKeyVault(field string, spec *v1.AzureKeyVault) (_ store.Config, err error) {
	config := azurekeyvault.Config{
		VaultURL: string(spec.URL), AuthorityHost: string(spec.AuthorityHost),
		TenantID: spec.TenantID, ClientID: spec.ClientID, ManagedIdentity: spec.ManagedIdentity,
	}
	if err := azurekeyvault.CheckURL(config.VaultURL); err != nil {
		return nil, plan.Problemf(plan.InvalidSpec, field+".url", "%v", err).Curef("give the vault's URI, such as https://shop.vault.azure.net")
	}
	if countSet(spec.ServiceAccount != nil, spec.ClientSecret != nil, spec.ClientCertificate != nil, spec.ManagedIdentity) > 1 {
		return nil, plan.Problemf(plan.InvalidSpec, field, "several of serviceAccount, clientSecret, clientCertificate and managedIdentity are set").
			Curef("keep one")
	}
	if config.ClientSecret, err = r.credential(field+".clientSecret", spec.ClientSecret); err != nil {
		return nil, err
	}
	if config.ClientCertificate, err = r.credential(field+".clientCertificate", spec.ClientCertificate); err != nil {
		return nil, err
	}
	if spec.ServiceAccount != nil {
		if config.Account, err = r.serviceAccount(field+".serviceAccount", spec.ServiceAccount); err != nil {
			return nil, err
		}
		config.Audiences = spec.ServiceAccount.Audiences
		if config.ClientID, err = r.orAnnotation(config.ClientID, config.Account, azurekeyvault.ClientIDAnnotation); err != nil {
			return nil, plan.At(field+".serviceAccount", err)
		}
		if config.TenantID, err = r.orAnnotation(config.TenantID, config.Account, azurekeyvault.TenantIDAnnotation); err != nil {
			return nil, plan.At(field+".serviceAccount", err)
		}
	}
	if config.ClientID == "" && !config.Traits().Ambient {
		return nil, plan.Problemf(plan.InvalidSpec, field+".clientID", "nothing says which application to log in as").
			Curef("set this field, or the service account's %s annotation", azurekeyvault.ClientIDAnnotation)
	}
	return config, nil
}

// orAnnotation returns given, or else what the account's annotation says.
func (r references) orAnnotation(given string, account store.ServiceAccount, key string) (string, error) {
	if given != "" {
		return given, nil
	}
	text, err := r.snapshot.ServiceAccountAnnotation(account.Namespace, account.Name, key)
	return strings.TrimSpace(text), err
}

func countSet(flags ...bool) (n int) {
	for _, set := range flags {
		if set {
			n++
		}
	}
	return n
}
