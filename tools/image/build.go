package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

var machines = map[string]elf.Machine{
	"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "ppc64le": elf.EM_PPC64, "riscv64": elf.EM_RISCV, "s390x": elf.EM_S390,
}

// buildIndex takes programs as ARCHITECTURE=PATH.
func buildIndex(programs []string, added []file, version string) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, program := range programs {
		architecture, path, _ := strings.Cut(program, "=")
		platform := v1.Platform{OS: "linux", Architecture: architecture}
		image, err := buildImage(platform, path, added, version)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", program, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, nil
}

func buildImage(platform v1.Platform, path string, added []file, version string) (v1.Image, error) {
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := checkProgram(program, platform.Architecture, added); err != nil {
		return nil, err
	}
	title := filepath.Base(path)
	image, err := mutate.ConfigFile(
		mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON),
		&v1.ConfigFile{
			OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"},
			Config: v1.Config{
				Entrypoint: []string{"/bin/" + title}, Env: []string{"PATH=/bin"}, User: "65532:65532",
				Labels: map[string]string{"org.opencontainers.image.title": title, "org.opencontainers.image.version": version},
			},
		})
	if err != nil {
		return nil, err
	}
	base, err1 := buildLayer(append(baseFiles(), added...))
	own, err2 := buildLayer([]file{{name: "bin/", mode: 0o755}, {"bin/" + title, 0o755, program}})
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, base, own)
}

// checkProgram refuses what would fail in a pod with only "no such file" or "exec format error".
func checkProgram(program []byte, architecture string, added []file) error {
	parsed, err := elf.NewFile(bytes.NewReader(program))
	switch {
	case err != nil:
		return errors.New("not a Linux program; build it with GOOS=linux")
	case parsed.Machine != machines[architecture]:
		return fmt.Errorf("the program is for %s, not for %s", parsed.Machine, architecture)
	}
	for _, part := range parsed.Progs {
		if part.Type != elf.PT_INTERP {
			continue
		}
		name, _ := io.ReadAll(part.Open()) // it is in memory
		loader := strings.Trim(string(name), "/\x00")
		if !slices.ContainsFunc(added, func(f file) bool { return f.name == loader }) {
			return fmt.Errorf("the program needs /%s; build it with CGO_ENABLED=0", loader)
		}
	}
	return nil
}

// A file whose name ends in a slash is a folder.
type file struct {
	name    string
	mode    int64
	content []byte
}

// baseFiles has Mozilla's roots as go.sum pins them, not those of the machine that builds.
func baseFiles() []file {
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil { // a PEM file cannot say "only until"
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return []file{
		{name: "etc/", mode: 0o755},
		{"etc/group", 0o644, []byte("root:x:0:\nnonroot:x:65532:\n")},
		{"etc/passwd", 0o644, []byte("root:x:0:0::/:/sbin/nologin\nnonroot:x:65532:65532::/:/sbin/nologin\n")},
		{name: "etc/ssl/", mode: 0o755},
		{name: "etc/ssl/certs/", mode: 0o755},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, roots},
		{name: "tmp/", mode: 0o1777},
	}
}

func buildLayer(files []file) (v1.Layer, error) {
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed) // the level is valid
	archive := tar.NewWriter(zipped)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(archive.Close(), zipped.Close()); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(static.NewLayer(packed.Bytes(), types.OCILayer).Compressed, tarball.WithMediaType(types.OCILayer))
}

// writeArchive names the image in the ways that containerd, Docker and Podman look for.
func writeArchive(path string, index v1.ImageIndex, name string) error {
	dir, err := os.MkdirTemp("", "image")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	folder, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	names := map[string]string{"io.containerd.image.name": name, "org.opencontainers.image.ref.name": name}
	if err := folder.AppendIndex(index, layout.WithAnnotations(names)); err != nil {
		return err
	}
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(out)
	return errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), out.Close())
}
