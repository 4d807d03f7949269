package externalsecret

import (
	"bytes"
	"cmp"
	"encoding/base64"

	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/secret"
	"cistern.dev/cistern/internal/store"
)

type keySelector struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Key       string `json:"key"`
}

type accountSelector struct {
	Name      string   `json:"name"`
	Namespace string   `json:"namespace"`
	Audiences []string `json:"audiences"`
}

type caProvider struct {
	keySelector `json:",inline"`
	Type        string `json:"type"`
}

// references resolves what one store refers to. A reference that is nil, or that
// fails, gives a zero result; the failure is noted.
type references struct {
	faults
	snapshot frontend.Snapshot
	store    *frontend.Object
	// consumer is the namespace that reads, and empty for the store's own health.
	consumer string
	// perConsumer says that the store is complete only with a consumer, of which there is none.
	perConsumer bool
}

// namespace returns where a reference points, or "" if it cannot be followed. A
// SecretStore stays in its own namespace; a ClusterSecretStore that names none
// looks in the consumer's.
func (r *references) namespace(field, given string) string {
	home := r.store.Namespace
	if home != "" && given != "" && given != home {
		r.note(plan.Problemf(plan.NotAllowed, field+".namespace", "a SecretStore can refer only to its own namespace").
			Curef("remove the field, or use a ClusterSecretStore"))
		return ""
	}
	namespace := cmp.Or(home, given, r.consumer)
	r.perConsumer = r.perConsumer || namespace == ""
	return namespace
}

func (r *references) credential(field string, ref *keySelector) secret.Value {
	return r.secretKey(field, ref, frontend.Credential)
}

// optional is credential for a key that may be empty.
func (r *references) optional(field string, ref *keySelector) secret.Value {
	return r.secretKey(field, ref, frontend.Snapshot.SecretKey)
}

// required is credential for a reference that must be set.
func (r *references) required(field string, ref *keySelector) secret.Value {
	return r.credential(field, cmp.Or(ref, &keySelector{}))
}

func (r *references) secretKey(field string, ref *keySelector, read func(from frontend.Snapshot, namespace, name, key string) (secret.Value, error)) secret.Value {
	if ref == nil {
		return secret.Value{}
	}
	if ref.Name == "" || ref.Key == "" {
		r.invalid(field, "it needs the name of a Secret, and a key", "set both")
		return secret.Value{}
	}
	namespace := r.namespace(field, ref.Namespace)
	if namespace == "" {
		return secret.Value{}
	}
	value, err := read(r.snapshot, namespace, ref.Name, ref.Key)
	r.note(plan.At(field, err))
	return value
}

// orKey gives a reference the key that its field defaults to.
func (s *keySelector) orKey(key string) *keySelector {
	if s == nil {
		return nil
	}
	return &keySelector{Name: s.Name, Namespace: s.Namespace, Key: cmp.Or(s.Key, key)}
}

func (r *references) account(field string, ref *accountSelector) store.ServiceAccount {
	if ref == nil {
		return store.ServiceAccount{}
	}
	if ref.Name == "" {
		r.invalid(field, "it needs the name of a service account", "set one")
		return store.ServiceAccount{}
	}
	namespace := r.namespace(field, ref.Namespace)
	if namespace == "" {
		return store.ServiceAccount{}
	}
	account, err := r.snapshot.ServiceAccount(namespace, ref.Name)
	r.note(plan.At(field, err))
	return account
}

// annotation returns "" for one that is not set, and for an account that was not found.
func (r *references) annotation(field string, account store.ServiceAccount, key string) string {
	if account.Name == "" {
		return ""
	}
	value, err := r.snapshot.ServiceAccountAnnotation(account.Namespace, account.Name, key)
	r.note(plan.At(field, err))
	return value
}

// ca returns the certificates of the caBundle or caProvider below field.
func (r *references) ca(field string, bundle []byte, from *caProvider) []byte {
	if len(bundle) > 0 {
		// The original takes a bundle that is in base64 twice.
		if inner, err := base64.StdEncoding.DecodeString(string(bundle)); err == nil && bytes.Contains(inner, []byte("-----BEGIN")) {
			return inner
		}
		return bundle
	}
	if from == nil {
		return nil
	}
	field += ".caProvider"
	// A consumer must not choose whom the store's credentials are sent to.
	if r.store.Namespace == "" && from.Namespace == "" {
		r.invalid(field+".namespace", "a ClusterSecretStore has no namespace of its own", "name the namespace")
		return nil
	}
	if choose(&r.faults, field+".type", from.Type, map[string]bool{"Secret": true, "ConfigMap": false}) {
		return r.credential(field, &from.keySelector).Bytes()
	}
	namespace := r.namespace(field, from.Namespace)
	if namespace == "" {
		return nil
	}
	text, err := r.snapshot.ConfigMapKey(namespace, from.Name, from.Key)
	if err == nil && text == "" {
		err = plan.Problemf(plan.MissingReference, "", "the key %q of ConfigMap %q is empty", from.Key, from.Name).Curef("put the certificates there")
	}
	r.note(plan.At(field, err))
	return []byte(text)
}
