package frontend

import (
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/secret"
)

// Credential is [Snapshot.SecretKey], but refuses an empty key: that would pass
// for no credential, and select the controller's own identity.
func Credential(snapshot Snapshot, namespace, name, key string) (secret.Value, error) {
	value, err := snapshot.SecretKey(namespace, name, key)
	if err == nil && value.IsZero() {
		err = plan.Problemf(plan.MissingReference, "", "the key %q of Secret %s/%s is empty", key, namespace, name).Curef("put the credential there")
	}
	return value, err
}
