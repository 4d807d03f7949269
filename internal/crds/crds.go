// Package crds holds the generated CRDs of the native kinds, and prints any.
package crds

import (
	"bytes"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"path"
)

// Native holds the CRDs of Store, ClusterStore and SecretBundle.
//
//go:embed native
var Native embed.FS

// Print writes each YAML file in files as a document.
func Print(w io.Writer, files fs.FS) error {
	return fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".yaml" {
			return err
		}
		content, err := fs.ReadFile(files, name)
		if err == nil {
			_, err = fmt.Fprintf(w, "---\n%s", bytes.TrimPrefix(content, []byte("---\n")))
		}
		return err
	})
}
