package awsparameterstore

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/internal/store/awsauth"
)

// A page token starts with the call that it belongs to.
const (
	described = "describe:"
	byPath    = "path:"
)

// Scope is the deepest path that the prefix has whole, and empty for all parameters.
func (*reader) Scope(prefix string) string {
	if !strings.HasPrefix(prefix, "/") {
		return ""
	}
	return prefix[:strings.LastIndex(prefix, "/")]
}

// List prefers DescribeParameters, whose pages are five times as long. IAM
// cannot narrow that call to a path, so an identity that is denied it gets
// GetParametersByPath.
func (r *reader) List(ctx context.Context, scope, token string) (store.Page, error) {
	if next, ok := strings.CutPrefix(token, described); ok {
		return r.describePage(ctx, scope, &next)
	}
	if next, ok := strings.CutPrefix(token, byPath); ok {
		return r.pathPage(ctx, scope, &next)
	}
	if !r.listsByPath.Load() {
		page, err := r.describePage(ctx, scope, nil)
		if store.FailureOf(err) != store.Denied {
			return page, err
		}
		if err := store.Spend(ctx); err != nil {
			return store.Page{}, store.AsError(err)
		}
	}
	page, err := r.pathPage(ctx, scope, nil)
	r.listsByPath.Store(store.FailureOf(err) != store.Denied)
	return page, err
}

func (r *reader) describePage(ctx context.Context, scope string, next *string) (store.Page, error) {
	in := &ssm.DescribeParametersInput{MaxResults: aws.Int32(50), NextToken: next}
	if scope != "" {
		in.ParameterFilters = []types.ParameterStringFilter{{Key: new("Path"), Option: new("Recursive"), Values: []string{scope}}}
	}
	out, err := r.client.DescribeParameters(ctx, in)
	if err != nil {
		return store.Page{}, awsauth.Error("ssm:DescribeParameters", err)
	}
	page := newPage(described, out.NextToken)
	for _, parameter := range out.Parameters {
		page.Entries = append(page.Entries, store.Entry{Name: aws.ToString(parameter.Name), Revision: revision(parameter.Version, parameter.LastModifiedDate)})
	}
	return page, nil
}

func (r *reader) pathPage(ctx context.Context, scope string, next *string) (store.Page, error) {
	out, err := r.client.GetParametersByPath(ctx, &ssm.GetParametersByPathInput{
		Path: new(cmp.Or(scope, "/")), Recursive: new(true), MaxResults: aws.Int32(10), NextToken: next,
	})
	if err != nil {
		return store.Page{}, awsauth.Error("ssm:GetParametersByPath", err)
	}
	page := newPage(byPath, out.NextToken)
	for _, parameter := range out.Parameters {
		page.Entries = append(page.Entries, store.Entry{Name: aws.ToString(parameter.Name), Revision: revision(parameter.Version, parameter.LastModifiedDate)})
	}
	return page, nil
}

func newPage(call string, next *string) store.Page {
	if aws.ToString(next) == "" {
		return store.Page{}
	}
	return store.Page{Next: call + *next}
}
