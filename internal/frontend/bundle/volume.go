package bundle

import (
	"cmp"
	"fmt"
	"io/fs"
	"slices"

	v1 "cistern.dev/cistern/api/v1"
	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/plan"
)

// deliversAs reports whether the bundle asks for this form.
func deliversAs(spec v1.SecretBundleSpec, form v1.Delivery) bool {
	return slices.Contains(spec.DeliverAs, form) || form == v1.DeliverSecret && len(spec.DeliverAs) == 0
}

// planMount looks at deliverAs first, so that no other fault hides a withdrawal.
func planMount(object *frontend.Object, _ frontend.Mount, snapshot frontend.Snapshot) (plan.Plan, error) {
	if spec, err := frontend.Decode[v1.SecretBundleSpec]("spec", object.Spec); err == nil && !deliversAs(spec, v1.DeliverVolume) {
		problem := plan.Problemf(plan.NotAllowed, "spec.deliverAs", "the bundle is not delivered as a volume").Curef("add Volume")
		return plan.Plan{}, fmt.Errorf("%w: %w", frontend.ErrNoVolume, problem)
	}
	return planBundle(object, snapshot)
}

func translateVolume(spec v1.SecretBundleSpec) (*plan.Volume, error) {
	if !deliversAs(spec, v1.DeliverVolume) {
		return nil, nil
	}
	usual := modeOr(spec.Volume.DefaultMode, plan.DefaultMode)
	listed := make([]plan.File, len(spec.Volume.Files))
	for i, file := range spec.Volume.Files {
		listed[i] = plan.File{Field: fmt.Sprintf("spec.volume.files[%d]", i), Path: cmp.Or(file.Path, file.Key), Mode: modeOr(file.Mode, usual)}
		if err := plan.CheckPath(listed[i].Field+".path", listed[i].Path); err != nil {
			return nil, err
		}
	}
	arrange := func(rendered plan.Files, _ plan.Values) (plan.Layout, error) {
		files, placed := slices.Clone(listed), map[string]bool{}
		for i, file := range spec.Volume.Files {
			data, present := rendered.Data[file.Key]
			if !present {
				return plan.Layout{}, plan.Problemf(plan.InvalidOutput, files[i].Field+".key", "the bundle has no key %q", file.Key).
					Curef("correct it, or remove the entry")
			}
			files[i].Data, placed[file.Key] = data, true
		}
		for key, data := range rendered.Data {
			if !placed[key] {
				files = append(files, plan.File{Field: "spec.volume.files", Path: key, Mode: usual, Data: data})
			}
		}
		return plan.Layout{Files: files}, nil
	}
	return &plan.Volume{Field: "spec.sources", Arrange: arrange}, nil
}

func modeOr(mode *int32, fallback fs.FileMode) fs.FileMode {
	if mode == nil {
		return fallback
	}
	return fs.FileMode(*mode).Perm()
}
