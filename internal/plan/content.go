package plan

import (
	"errors"
	"regexp"

	"cistern.dev/cistern/internal/secret"
	"cistern.dev/cistern/internal/store"
)

// Content says how values become named files.
type Content struct {
	// Sources give keys. A later source wins over an earlier one.
	Sources []Source
	// Templates see all keys, and give further files.
	Templates []Template
	// OnlyTemplates leaves the sources' own keys out of the files.
	OnlyTemplates bool
}

// A Source gives keys and values. Exactly one of Key, Extract and Find is set.
type Source struct {
	// Field is where the object says this, such as "spec.sources[2]".
	Field string
	Store *Store

	// Key takes Ref's value, or its Property, as one key.
	Key string
	// Extract takes each member of Ref's JSON object, or of its Property, as a key.
	Extract bool
	// Find takes each selected name as a key.
	Find *Selection

	Ref      store.Ref
	Property string
	// Compute, if set, gives Key's value in place of Store and Ref. It is pure,
	// but may be costly.
	Compute func() (secret.Value, error)

	// Optional gives no keys, in place of an error, when the value or property is missing.
	Optional bool
	Decode   Decoding
	Rename   []Rename
}

// A Selection picks names of a store. All its filters apply together.
type Selection struct {
	Prefix string
	// Tags match as exact pairs.
	Tags map[string]string
	// TagKeys must be present, with any value.
	TagKeys []string
	Pattern *regexp.Regexp
}

// A Decoding turns a stored text into bytes.
type Decoding string

// The decodings. The zero Decoding keeps the bytes.
const (
	Base64    Decoding = "Base64"
	Base64URL Decoding = "Base64URL"
	Hex       Decoding = "Hex"
)

// A Rename replaces each match of From in a key with To, which may use $1.
type Rename struct {
	From *regexp.Regexp
	To   string
}

// A Template is a Go text/template that gives one file.
type Template struct {
	Field string
	Key   string
	Text  string
}

// Files is rendered content.
type Files struct {
	Data map[string]secret.Value
	// Labels and Annotations are those that templates gave.
	Labels, Annotations map[string]string
}

// ErrPending says that an answer is on its way, and the asker will be woken.
var ErrPending = errors.New("not read yet")

// Values is what rendering sees of the stores. No method blocks. Each fails with
// ErrPending, a *store.Error or a *Problem. What is asked for becomes a
// dependency, so ask for everything before giving up on ErrPending.
type Values interface {
	// Read returns one value.
	Read(from *Store, ref store.Ref) (store.Value, error)
	// Select returns the members of a selection in order of name, without their
	// values. A member whose Read then fails with NotFound is gone: skip it.
	Select(from *Store, selection Selection) ([]string, error)
}
