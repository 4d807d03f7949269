package plan

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"cistern.dev/cistern/internal/secret"
)

// The limits of one volume.
const (
	MaxVolumeBytes = 4 << 20
	MaxVolumeFiles = 2000
	maxPath        = 1024
	maxPathDepth   = 16
	maxFileName    = 255
)

// DefaultMode is that of a volume's file for which none is given.
const DefaultMode fs.FileMode = 0o644

// A Volume lets pods of the object's namespace mount files.
type Volume struct {
	// Field is the object's field that messages about the volume point to.
	Field string
	// Arrange is pure. It gets what the plan's Content gave, if it has any, and may
	// read more under the rules of Values.
	Arrange func(rendered Files, values Values) (Layout, error)
}

// A Layout is what a pod's mount brings about.
type Layout struct {
	Files []File
	// Secrets exist for as long as some pod has the volume.
	Secrets []Synced
	// Versions says which of the store's versions the files hold.
	Versions []Version
}

// A File is one file of a volume.
type File struct {
	// Field is where the object asks for it.
	Field string
	Path  string
	Mode  fs.FileMode
	Data  secret.Value
}

// A Synced is a Secret that is made of a volume's files.
type Synced struct {
	Secret Secret
	Files  Files
	// Problem says why it cannot be made, which does not hold the volume back.
	Problem *Problem
}

// A Version is a store's name for what one value holds now.
type Version struct{ ID, Version string }

// Lay arranges the files, in order of path, and refuses what no volume can hold.
func (v *Volume) Lay(rendered Files, values Values) (Layout, error) {
	layout, err := v.Arrange(rendered, values)
	if err != nil {
		return Layout{}, err
	}
	slices.SortStableFunc(layout.Files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	layout.Files = slices.CompactFunc(layout.Files, func(a, b File) bool {
		return a.Path == b.Path && a.Mode == b.Mode && a.Data.Equal(b.Data)
	})
	if err := v.check(layout.Files); err != nil {
		return Layout{}, err
	}
	return layout, nil
}

func (v *Volume) check(files []File) error {
	if len(files) == 0 {
		return Problemf(InvalidOutput, v.Field, "there are no files, and a volume is never mounted empty").Curef("name a value that exists")
	}
	size, entries := 0, map[string]bool{}
	for _, file := range files {
		if err := CheckPath(file.Field, file.Path); err != nil {
			return err
		}
		// In order of path, a file comes before all that would be within it.
		for name := file.Path; name != "."; name = path.Dir(name) {
			if entries[name] {
				return Problemf(InvalidOutput, file.Field, "another file is called %q too", name).Curef("give one of them another name")
			}
			entries[name] = name == file.Path
		}
		size += file.Data.Len()
	}
	if size > MaxVolumeBytes || len(entries) > MaxVolumeFiles {
		return Problemf(InvalidOutput, v.Field, "a volume holds at most %d files and folders, and %d MiB", MaxVolumeFiles, MaxVolumeBytes>>20).
			Curef("split it")
	}
	return nil
}

// CheckPath refuses a name that could leave a volume, or that a volume cannot hold.
func CheckPath(field, name string) error {
	parts := strings.Split(name, "/")
	switch {
	case !fs.ValidPath(name) || name == "." || strings.HasPrefix(name, "..") || strings.ContainsRune(name, 0):
		return Problemf(InvalidSpec, field, "%q is not a path within the volume", name).
			Curef(`write a relative path without empty parts, "." or ".."`)
	case len(name) > maxPath || len(parts) > maxPathDepth || slices.ContainsFunc(parts, func(part string) bool { return len(part) > maxFileName }):
		return Problemf(InvalidSpec, field, "a path has at most %d bytes, in %d parts of %d bytes", maxPath, maxPathDepth, maxFileName).
			Curef("shorten it")
	}
	return nil
}
