package providerclass

import (
	"io/fs"

	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/store"
)

// A File is one that a class asks for, as plain data.
type File struct {
	Field, Path string
	Mode        fs.FileMode
	Store       *plan.Store
	Ref         store.Ref
	// FailsOver says that another region is read while Store cannot be reached.
	FailsOver bool
	Steps
}

// Steps say what becomes of a value. At most one of the first three takes a part of it.
type Steps struct {
	Member, YAMLMember, JMESPath string
	Decode                       plan.Decoding
}

// Outline tells what a class's plan keeps to itself, for tools that read it.
func (o Options) Outline(object *frontend.Object, as frontend.Mount, snapshot frontend.Snapshot) ([]File, []SecretObject, error) {
	items, secrets, err := o.translate(object, as, snapshot)
	files := make([]File, len(items))
	for i, item := range items {
		files[i] = File{item.field, item.path, item.mode, item.from.store, item.from.ref, item.failover.store != nil, item.says}
	}
	return files, secrets, err
}
