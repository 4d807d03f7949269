package bundle

import (
	v1 "cistern.dev/cistern/api/v1"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/internal/store/kubernetes"
)

func (r references) kubernetes(field string, spec *v1.Kubernetes) (_ store.Config, err error) {
	config := kubernetes.Config{Namespace: spec.Namespace}
	if (spec.ServiceAccount == nil) == (spec.Kubeconfig == nil) {
		return nil, plan.Problemf(plan.InvalidSpec, field, "the store must read as someone").Curef("set exactly one of serviceAccount and kubeconfig")
	}
	if spec.ServiceAccount != nil {
		config.Audiences = spec.ServiceAccount.Audiences
		config.Account, err = r.serviceAccount(field+".serviceAccount", spec.ServiceAccount)
		return config, err
	}
	if config.Kubeconfig, err = r.credential(field+".kubeconfig", spec.Kubeconfig); err != nil {
		return nil, err
	}
	if err := config.Check(); err != nil {
		return nil, plan.Problemf(plan.InvalidSpec, field+".kubeconfig", "%v", err).
			Curef("store the output of `kubectl config view --minify --flatten` for a user with a token or a certificate")
	}
	return config, nil
}
