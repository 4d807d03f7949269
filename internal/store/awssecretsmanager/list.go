package awssecretsmanager

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager/types"

	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/internal/store/awsauth"
)

// Scope is always the whole region: IAM cannot narrow the right to list, and one
// listing then serves every selection.
func (*reader) Scope(string) string { return "" }

func (r *reader) List(ctx context.Context, _, token string) (store.Page, error) {
	in := &secretsmanager.ListSecretsInput{
		MaxResults:             aws.Int32(100),
		IncludePlannedDeletion: new(true),
		// Oldest first, so that a secret made meanwhile shifts no page.
		SortOrder: types.SortOrderTypeAsc,
	}
	if token != "" {
		in.NextToken = &token
	}
	out, err := r.client.ListSecrets(ctx, in)
	if err != nil {
		return store.Page{}, awsauth.Error("secretsmanager:ListSecrets", err)
	}
	page := store.Page{Next: aws.ToString(out.NextToken)}
	for _, listed := range out.SecretList {
		r.Learn("", listed.ARN)
		page.Entries = append(page.Entries, store.Entry{
			Name: aws.ToString(listed.Name), Tags: tags(listed.Tags),
			Revision: current(listed.SecretVersionsToStages), Deleted: listed.DeletedDate != nil,
			ChangedAt: aws.ToTime(listed.LastChangedDate),
		})
	}
	return page, nil
}

func current(stagesByVersion map[string][]string) string {
	for version, stages := range stagesByVersion {
		if slices.Contains(stages, "AWSCURRENT") {
			return version
		}
	}
	return ""
}
