package bundle

import (
	v1 "cistern.dev/cistern/api/v1"
	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/secret"
	"cistern.dev/cistern/internal/store"
)

// references resolves what one store refers to. A nil reference gives a zero result.
type references struct {
	snapshot frontend.Snapshot
	// home is a Store's namespace, and empty for a ClusterStore.
	home string
}

// namespace keeps a Store in its own namespace.
func (r references) namespace(field, given string) (string, error) {
	switch {
	case r.home == "" && given == "":
		return "", plan.Problemf(plan.InvalidSpec, field+".namespace", "a ClusterStore has no namespace of its own").
			Curef("name the namespace")
	case r.home == "":
		return given, nil
	case given != "" && given != r.home:
		return "", plan.Problemf(plan.NotAllowed, field+".namespace", "a Store can refer only to its own namespace").
			Curef("remove the field, or use a ClusterStore")
	}
	return r.home, nil
}

func (r references) credential(field string, ref *v1.KeyRef) (secret.Value, error) {
	if ref == nil {
		return secret.Value{}, nil
	}
	namespace, err := r.namespace(field, ref.Namespace)
	if err != nil {
		return secret.Value{}, err
	}
	value, err := frontend.Credential(r.snapshot, namespace, ref.Name, ref.Key)
	return value, plan.At(field, err)
}

func (r references) configMapKey(field string, ref *v1.KeyRef) (string, error) {
	if ref == nil {
		return "", nil
	}
	namespace, err := r.namespace(field, ref.Namespace)
	if err != nil {
		return "", err
	}
	text, err := r.snapshot.ConfigMapKey(namespace, ref.Name, ref.Key)
	return text, plan.At(field, err)
}

func (r references) serviceAccount(field string, ref *v1.ServiceAccountRef) (store.ServiceAccount, error) {
	if ref == nil {
		return store.ServiceAccount{}, nil
	}
	namespace, err := r.namespace(field, ref.Namespace)
	if err != nil {
		return store.ServiceAccount{}, err
	}
	account, err := r.snapshot.ServiceAccount(namespace, ref.Name)
	return account, plan.At(field, err)
}
