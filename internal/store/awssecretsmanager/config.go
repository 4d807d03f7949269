// Package awssecretsmanager reads from AWS Secrets Manager.
//
// A name is a secret's name or ARN. A version is a stage such as AWSPREVIOUS, a
// version id in the form of a UUID, or any version id after "uuid/".
package awssecretsmanager

import (
	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/internal/store/awsauth"
)

// Config is a region of Secrets Manager, and as whom to read it.
type Config struct {
	// Region defaults to the controller's AWS_REGION.
	Region   string
	Identity awsauth.Identity
	// Prefix goes before every name. A listing shows only the names that have
	// it, and without it.
	Prefix string
}

// Traits implements [store.Config].
func (c Config) Traits() store.Traits {
	return store.Traits{Backend: "aws-secrets-manager", Ambient: c.Identity.Ambient(), AddressPrefix: "arn:"}
}

// Open implements [store.Config].
func (c Config) Open(store.Env) (store.Reader, error) {
	return nil, store.Errorf(store.Invalid, "this backend is not built yet")
}
