package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"encoding/binary"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// program writes the headers of a program, and returns its path.
func program(t *testing.T, machine elf.Machine, loader string) string {
	header := elf.Header64{Type: uint16(elf.ET_EXEC), Machine: uint16(machine), Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	part := elf.Prog64{Type: uint32(elf.PT_LOAD), Off: 120, Filesz: uint64(len(loader))}
	if loader != "" {
		part.Type = uint32(elf.PT_INTERP)
	}
	var content bytes.Buffer
	check(t, binary.Write(&content, binary.LittleEndian, header))
	check(t, binary.Write(&content, binary.LittleEndian, part))
	path := filepath.Join(t.TempDir(), "app")
	check(t, os.WriteFile(path, append(content.Bytes(), loader...), 0o600))
	return path
}

func TestPushedImage(t *testing.T) {
	t.Setenv("HOME", t.TempDir()) // no one's credentials
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	tag := server.Listener.Addr().String() + "/app:1"
	paths := map[string]string{"amd64": program(t, elf.EM_X86_64, ""), "arm64": program(t, elf.EM_AARCH64, "")}
	var archives [2][]byte
	for i := range archives {
		archive := filepath.Join(t.TempDir(), "app.tar")
		check(t, run(tag, archive, true, []string{"amd64=" + paths["amd64"], "arm64=" + paths["arm64"]}, nil))
		archives[i] = files(t, open(t, archive))["index.json"]
	}
	if len(archives[0]) == 0 || !bytes.Equal(archives[0], archives[1]) {
		t.Errorf("two builds differ:\n%s\n%s", archives[0], archives[1])
	}

	reference, err := name.NewTag(tag)
	check(t, err)
	for architecture, path := range paths {
		image, err := remote.Image(reference, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: architecture}))
		check(t, err)
		check(t, validate.Image(image))
		config, err := image.ConfigFile()
		if check(t, err); config.Config.User != "65532:65532" || config.Config.Entrypoint[0] != "/bin/app" {
			t.Errorf("%s: got %+v", architecture, config.Config)
		}
		content := files(t, mutate.Extract(image))
		if want, _ := os.ReadFile(path); !bytes.Equal(content["bin/app"], want) {
			t.Errorf("%s: the image has another program", architecture)
		}
		roots := content["etc/ssl/certs/ca-certificates.crt"]
		if !x509.NewCertPool().AppendCertsFromPEM(roots) || bytes.Count(roots, []byte("BEGIN")) < 100 {
			t.Errorf("%s: too few roots", architecture)
		}
	}
}

func open(t *testing.T, path string) io.ReadCloser {
	file, err := os.Open(path)
	check(t, err)
	return file
}

func files(t *testing.T, packed io.ReadCloser) map[string][]byte {
	defer packed.Close()
	found := map[string][]byte{}
	for archive := tar.NewReader(packed); ; {
		header, err := archive.Next()
		if err == io.EOF {
			return found
		}
		check(t, err)
		found[header.Name], err = io.ReadAll(archive)
		check(t, err)
	}
}

func TestProgramsThatCouldNotRunAreRefused(t *testing.T) {
	dynamic := "amd64=" + program(t, elf.EM_X86_64, "/lib/ld.so\x00")
	for given, want := range map[string]string{
		dynamic:                                  "CGO_ENABLED=0",
		"arm64=" + program(t, elf.EM_X86_64, ""): "not for arm64",
		"amd64=main.go":                          "GOOS=linux",
	} {
		if _, err := buildIndex([]string{given}, nil, "1"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", given, err, want)
		}
	}
	_, err := buildIndex([]string{dynamic}, []file{{name: "lib/ld.so"}}, "1")
	check(t, err)
}
