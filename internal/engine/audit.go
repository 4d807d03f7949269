package engine

import (
	"cistern.dev/cistern/internal/access"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/store"
)

// A reading is a value of a store, or with no name its listing.
type reading struct{ store, name string }

// readings holds as whom each was read.
type readings map[reading]access.Identity

// audited notes what one rendering is given and denied, which decides whether pods
// lose the files that they have.
type audited struct {
	*values
	before, read    readings
	denied, revoked bool
}

func (a *audited) Read(from *plan.Store, ref store.Ref) (store.Value, error) {
	value, err := a.values.Read(from, ref)
	return value, a.note(from, ref.Name, err)
}

func (a *audited) Select(from *plan.Store, selection plan.Selection) ([]string, error) {
	names, err := a.values.Select(from, selection)
	return names, a.note(from, "", err)
}

func (a *audited) note(from *plan.Store, name string, err error) error {
	what := reading{from.Name, name}
	if err == nil {
		a.read[what] = a.grants[from].Identity()
		return nil
	}
	as, given := a.before[what]
	switch plan.AsProblem(err).Reason {
	case plan.NotAllowed:
		a.denied, a.revoked = true, a.revoked || given
	case plan.PermissionDenied:
		// That another identity is denied says nothing about the one that read it.
		a.denied, a.revoked = true, a.revoked || given && as == a.grants[from].Identity()
	}
	return err
}

// narrowed reports whether a value that was given before is no longer allowed. A
// selection would not ask for it, and so would not be denied.
func (a *audited) narrowed() bool {
	for from, grant := range a.grants {
		for what := range a.before {
			if grant != nil && what.store == from.Name && what.name != "" && !grant.Permits(what.name) {
				return true
			}
		}
	}
	return false
}
