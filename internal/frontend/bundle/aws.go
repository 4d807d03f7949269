package bundle

import (
	"strings"

	v1 "cistern.dev/cistern/api/v1"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/internal/store/awsauth"
	"cistern.dev/cistern/internal/store/awsparameterstore"
	"cistern.dev/cistern/internal/store/awssecretsmanager"
)

func (r references) awsSecretsManager(field string, spec *v1.AWS) (store.Config, error) {
	identity, err := r.awsIdentity(field, spec)
	return awssecretsmanager.Config{Region: spec.Region, Identity: identity}, err
}

func (r references) awsParameterStore(field string, spec *v1.AWS) (store.Config, error) {
	identity, err := r.awsIdentity(field, spec)
	return awsparameterstore.Config{Region: spec.Region, Identity: identity}, err
}

func (r references) awsIdentity(field string, spec *v1.AWS) (identity awsauth.Identity, err error) {
	for _, role := range spec.AssumeRoles {
		identity.Roles = append(identity.Roles, awsauth.Role{
			ARN: string(role.RoleARN), ExternalID: role.ExternalID, SessionTags: role.SessionTags, TransitiveTagKeys: role.TransitiveTagKeys,
		})
	}
	switch {
	case spec.AccessKey != nil && spec.ServiceAccount != nil:
		err = plan.Problemf(plan.InvalidSpec, field, "both accessKey and serviceAccount are set").Curef("keep one")
	case spec.AccessKey != nil:
		identity.Keys, err = r.awsKeys(field+".accessKey", spec.AccessKey)
	case spec.ServiceAccount != nil:
		identity.WebIdentity, err = r.awsWebIdentity(field+".serviceAccount", spec.ServiceAccount)
	}
	return identity, err
}

func (r references) awsKeys(field string, spec *v1.AWSAccessKey) (_ *awsauth.Keys, err error) {
	var keys awsauth.Keys
	if keys.ID, err = r.credential(field+".id", &spec.ID); err != nil {
		return nil, err
	}
	if keys.Secret, err = r.credential(field+".secret", &spec.Secret); err != nil {
		return nil, err
	}
	keys.SessionToken, err = r.credential(field+".sessionToken", spec.SessionToken)
	return &keys, err
}

func (r references) awsWebIdentity(field string, spec *v1.AWSServiceAccount) (*awsauth.WebIdentity, error) {
	account, err := r.serviceAccount(field, &spec.ServiceAccountRef)
	if err != nil {
		return nil, err
	}
	role := string(spec.RoleARN)
	if role == "" {
		if role, err = r.snapshot.ServiceAccountAnnotation(account.Namespace, account.Name, awsauth.RoleAnnotation); err != nil {
			return nil, plan.At(field, err)
		}
	}
	if role = strings.TrimSpace(role); !awsauth.IsRole(role) {
		return nil, plan.Problemf(plan.InvalidSpec, field+".roleARN", "service account %s/%s names no IAM role", account.Namespace, account.Name).
			Curef("put the role's ARN in this field, or in the account's %s annotation", awsauth.RoleAnnotation)
	}
	return &awsauth.WebIdentity{Account: account, Audiences: spec.Audiences, RoleARN: role}, nil
}
