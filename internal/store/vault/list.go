package vault

import (
	"context"
	"net/url"
	"strings"

	"cistern.dev/cistern/internal/store"
)

// Scope is the prefix itself. Each folder costs a call and a permission, so
// none is entered that cannot hold a match.
func (*reader) Scope(prefix string) string { return prefix }

// List gives one folder as a page. A token holds the folders still to be
// visited, each on a line.
func (r *reader) List(ctx context.Context, scope, token string) (store.Page, error) {
	if r.config.Engine == Answer {
		return store.Page{}, store.Errorf(store.Invalid, "API paths cannot be listed")
	}
	folder, pending := scope[:strings.LastIndex(scope, "/")+1], ""
	if token != "" {
		folder, pending, _ = strings.Cut(token, "\n")
	}
	keys, err := r.keys(ctx, folder)
	if err != nil {
		return store.Page{}, err
	}

	var page store.Page
	var found strings.Builder
	for _, key := range keys {
		switch name := folder + key; {
		// What no name can address is left out.
		case !strings.HasPrefix(name, scope), strings.Trim(key, "/") == "", !staysInside(key):
		case strings.HasSuffix(key, "/"):
			found.WriteString(name + "\n")
		default:
			page.Entries = append(page.Entries, store.Entry{Name: name})
		}
		if found.Len()+len(pending) > maxAnswer {
			return store.Page{}, store.Errorf(store.Invalid, "the names of the folders to list are over %d MiB; use a longer prefix", maxAnswer>>20)
		}
	}
	page.Next = found.String() + pending
	return page, nil
}

func (r *reader) keys(ctx context.Context, folder string) ([]string, error) {
	got, err := r.get(ctx, "metadata", folder, url.Values{"list": {"true"}})
	if store.FailureOf(err) == store.NotFound {
		return nil, nil // a folder exists only while it holds something
	}
	var listing struct{ Keys []string }
	if err == nil {
		err = got.decode(&listing)
	}
	return listing.Keys, err
}
