package awsauth

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"cistern.dev/cistern/internal/store"
)

// An OwnRole is a role in the account of whoever assumes it, which is only known
// at login.
type OwnRole struct {
	// Name may have a path, and has no slash in front.
	Name string
	// OnlyAs, if not empty, holds the only ARNs that the role may turn out to have.
	OnlyAs []string
}

// locate returns the role's ARN, and pays for the request that will follow.
func (s *Session) locate(ctx context.Context, as aws.Credentials, role OwnRole) (string, error) {
	out, err := s.sts(credentials.StaticCredentialsProvider{Value: as}).GetCallerIdentity(ctx, nil)
	if err != nil {
		return "", Error("sts:GetCallerIdentity", err)
	}
	caller, err := arn.Parse(aws.ToString(out.Arn))
	if err != nil || !isAccount(caller.AccountID) {
		return "", store.Errorf(store.Unavailable, "the answer of STS names no account")
	}
	located := arn.ARN{Partition: caller.Partition, Service: "iam", AccountID: caller.AccountID, Resource: "role/" + role.Name}.String()
	if len(role.OnlyAs) > 0 && !slices.Contains(role.OnlyAs, located) {
		return "", store.Errorf(store.Denied, "the role %s of the controller's account is %s, which is not the one that is asked for and allowed", role.Name, located)
	}
	if err := store.Spend(ctx); err != nil {
		return "", store.AsError(err)
	}
	return located, nil
}
