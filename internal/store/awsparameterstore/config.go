// Package awsparameterstore reads from AWS Systems Manager Parameter Store.
//
// A name is a parameter's name or ARN, and may end in ":version" or ":label".
// A version is a number or a label.
package awsparameterstore

import (
	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/internal/store/awsauth"
)

// Config is a region of Parameter Store, and as whom to read it.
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
	return store.Traits{Backend: "aws-parameter-store", Ambient: c.Identity.Ambient(), AddressPrefix: "arn:"}
}

// Open implements [store.Config].
func (c Config) Open(store.Env) (store.Reader, error) {
	return nil, store.Errorf(store.Invalid, "this backend is not built yet")
}
