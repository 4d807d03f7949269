package providerclass

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io/fs"
	"slices"

	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/secret"
	"cistern.dev/cistern/internal/store"
)

// An item is one file that a class asks for.
type item struct {
	field string
	path  string
	mode  fs.FileMode
	// id names it in the pod's status.
	id string

	from location
	// failover, if set, is read while from cannot be reached.
	failover location
	// steps turn the value into the file's content.
	steps []step
	// says is what the steps do, for Outline.
	says Steps
}

type location struct {
	store *plan.Store
	ref   store.Ref
}

// A step fails with a Problem that has no field.
type step func(text string) (string, error)

func badValue(cure, format string, args ...any) error {
	return plan.Problemf(plan.InvalidValue, "", format, args...).Curef("%s", cure)
}

// read asks for every value before it gives up on one that is pending.
func read(items []item, values plan.Values) (layout plan.Layout, failure error) {
	size := 0
	for _, item := range items {
		value, err := item.value(values)
		if err == nil && failure == nil && size <= plan.MaxVolumeBytes { // beyond that it is refused
			var data secret.Value
			data, err = item.content(value.Data)
			size += data.Len()
			layout.Files = append(layout.Files, plan.File{Field: item.field, Path: item.path, Mode: item.mode, Data: data})
			layout.Versions = append(layout.Versions, plan.Version{ID: item.id, Version: value.Version})
		}
		if failure == nil || err != nil && errors.Is(failure, plan.ErrPending) {
			failure = plan.At(item.field, err)
		}
	}
	slices.SortStableFunc(layout.Versions, func(a, b plan.Version) int { return cmp.Compare(a.ID, b.ID) })
	layout.Versions = slices.CompactFunc(layout.Versions, func(a, b plan.Version) bool { return a.ID == b.ID })
	return layout, failure
}

func (i item) value(values plan.Values) (store.Value, error) {
	value, err := values.Read(i.from.store, i.from.ref)
	if failed, ok := errors.AsType[*store.Error](err); ok && failed.Failure == store.Unavailable && i.failover.store != nil {
		return values.Read(i.failover.store, i.failover.ref)
	}
	return value, err
}

func (i item) content(value secret.Value) (_ secret.Value, err error) {
	text := value.Text()
	for _, step := range i.steps {
		if text, err = step(text); err != nil {
			return secret.Value{}, err
		}
	}
	return secret.New(text), nil
}

// decoding reads the setting that names a value's encoding.
func decoding(entry *settings, name string, says *Steps) []step {
	encoding := entry.choice(name, "utf-8", "base64", "hex")
	says.Decode = map[string]plan.Decoding{"base64": plan.Base64, "hex": plan.Hex}[encoding]
	decode := map[string]func(string) ([]byte, error){"base64": base64.StdEncoding.DecodeString, "hex": hex.DecodeString}[encoding]
	if decode == nil {
		return nil
	}
	return []step{func(text string) (string, error) {
		decoded, err := decode(text)
		if err != nil {
			return "", badValue("correct the value, or "+name, "the value is not %s", encoding)
		}
		return string(decoded), nil
	}}
}
