// Package fake reads values that are written in the store's own definition. It
// is for trying things out: whoever may read the definition has the values.
package fake

import (
	"context"
	"maps"
	"slices"

	"cistern.dev/cistern/internal/secret"
	"cistern.dev/cistern/internal/store"
)

// Config is the whole store. A value with a version is read only by that version.
type Config struct {
	Values map[store.Ref]secret.Value
}

// Traits implements [store.Config].
func (Config) Traits() store.Traits {
	return store.Traits{Backend: "fake", Quota: "fake", Rate: 10_000, ListsTags: true}
}

// Open implements [store.Config].
func (c Config) Open(store.Env) (store.Reader, error) { return reader(c), nil }

type reader Config

func (r reader) Read(_ context.Context, ref store.Ref) (store.Value, error) {
	data, ok := r.Values[store.Ref{Name: ref.Name, Version: ref.Version}]
	switch {
	case !ok && ref.Version != "":
		return store.Value{}, store.Errorf(store.NotFound, "the store has no version %q of %q", ref.Version, ref.Name)
	case !ok:
		return store.Value{}, store.Errorf(store.NotFound, "the store has no %q without a version", ref.Name)
	case ref.Metadata:
		return store.Described(nil), nil
	}
	return store.Value{Data: data}, nil
}

func (reader) Scope(string) string { return "" }

func (r reader) List(context.Context, string, string) (store.Page, error) {
	names := map[string]bool{}
	for ref := range r.Values {
		if ref.Version == "" {
			names[ref.Name] = true
		}
	}
	var page store.Page
	for _, name := range slices.Sorted(maps.Keys(names)) {
		page.Entries = append(page.Entries, store.Entry{Name: name})
	}
	return page, nil
}
