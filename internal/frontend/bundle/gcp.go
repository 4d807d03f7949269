package bundle

import (
	v1 "cistern.dev/cistern/api/v1"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/internal/store/gcpsecretmanager"
)

func (r references) gcpSecretManager(field string, spec *v1.GCPSecretManager) (_ store.Config, err error) {
	config := gcpsecretmanager.Config{
		Project: spec.Project, Location: spec.Location, Endpoint: string(spec.Endpoint),
		Impersonate: spec.Impersonate, NewestEnabled: spec.NewestEnabled,
	}
	if spec.Key != nil && spec.ServiceAccount != nil {
		return nil, plan.Problemf(plan.InvalidSpec, field, "both key and serviceAccount are set").Curef("keep one")
	}
	if config.Key, err = r.credential(field+".key", spec.Key); err != nil {
		return nil, err
	}
	if account := spec.ServiceAccount; account != nil {
		if config.Account, err = r.serviceAccount(field+".serviceAccount", &account.ServiceAccountRef); err != nil {
			return nil, err
		}
		config.Audiences, config.Provider = account.Audiences, account.Provider
		if account.Cluster != nil {
			config.Cluster = gcpsecretmanager.Cluster(*account.Cluster)
		}
		if config.Impersonate, err = r.orAnnotation(config.Impersonate, config.Account, gcpsecretmanager.ImpersonateAnnotation); err != nil {
			return nil, plan.At(field+".serviceAccount", err)
		}
	}
	switch err := config.Check(); store.FailureOf(err) {
	case store.Unauthenticated:
		return nil, plan.At(field+".key", err)
	case store.Invalid:
		return nil, plan.Problemf(plan.InvalidSpec, field, "%v", err).Curef("correct it in the store, or in the service account's annotation")
	}
	return config, nil
}
