package plan

import "cistern.dev/cistern/internal/store"

// A Lookup is a Go text/template that names the values it needs as it runs.
type Lookup struct {
	Text string
	// Listing is the store whose names the template sees.
	Listing *Store
}

// A Permit is a tag that a name must carry before its value is read.
type Permit struct {
	Key, Value string
}

// A Catalog is Values that can tell what a listing says about a name.
type Catalog interface {
	// Entry describes a name that Select has just given. Only with versions does
	// it give, and depend on, the Revision and ChangedAt.
	Entry(from *Store, name string, versions bool) (store.Entry, error)
}
