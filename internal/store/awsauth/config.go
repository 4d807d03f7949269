// Package awsauth is what the AWS backends share: an identity, its credentials
// and the meaning of AWS's errors.
package awsauth

import (
	"cistern.dev/cistern/internal/secret"
	"cistern.dev/cistern/internal/store"
)

// RoleAnnotation names the IAM role of a service account.
const RoleAnnotation = "eks.amazonaws.com/role-arn"

// An Identity says as whom to call AWS. It starts from Keys or WebIdentity, or
// with neither from the SDK's default chain, and then assumes Roles in order.
type Identity struct {
	Keys        *Keys
	WebIdentity *WebIdentity
	Roles       []Role
}

// Keys are an access key. White space around each part is ignored.
type Keys struct {
	ID, Secret, SessionToken secret.Value
}

// A WebIdentity exchanges a service account's token for a role.
type WebIdentity struct {
	Account store.ServiceAccount
	// Audiences defaults to sts.amazonaws.com.
	Audiences []string
	RoleARN   string
}

// A Role is one step of a role chain.
type Role struct {
	ARN string
	// Own, if set, stands in place of ARN.
	Own               *OwnRole
	ExternalID        string
	SessionTags       map[string]string
	TransitiveTagKeys []string
}

// Ambient reports whether the identity starts from the controller's own.
func (i Identity) Ambient() bool {
	if i.WebIdentity != nil {
		return i.WebIdentity.Account == store.ServiceAccount{}
	}
	return i.Keys == nil
}
