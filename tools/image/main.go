// Image packs static programs as an OCI image, one for each architecture, with
// no base image and no daemon. The same programs give the same digest.
//
//	image -name localhost/cistern:dev -o cistern.tar amd64=bin/amd64/cistern arm64=bin/arm64/cistern
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

func main() {
	tag := flag.String("name", "", "the image's name and tag")
	output := flag.String("o", "", "write an OCI archive to this file")
	push := flag.Bool("push", false, "push the image to its name, with the credentials of Docker or Podman")
	var added []file
	flag.Func("add", "put a file in the image too, as `FILE=/PATH`", func(text string) error {
		from, to, _ := strings.Cut(text, "=")
		if !path.IsAbs(to) || path.Clean(to) != to || to == "/" {
			return errors.New("write FILE=/PATH, with the file's whole path in the image")
		}
		content, err := os.ReadFile(from)
		added = append(added, file{to[1:], 0o755, content})
		return err
	})
	flag.Parse()
	if err := run(*tag, *output, *push, flag.Args(), added); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(tag, output string, push bool, programs []string, added []file) error {
	if len(programs) == 0 || output == "" && !push {
		return errors.New("usage: image -name NAME:TAG [-o FILE] [-push] ARCHITECTURE=PROGRAM [more]")
	}
	reference, err := name.NewTag(tag)
	if err != nil {
		return fmt.Errorf("-name: %w", err)
	}
	index, err := buildIndex(programs, added, reference.TagStr())
	if err != nil {
		return err
	}
	if output != "" {
		if err := writeArchive(output, index, tag); err != nil {
			return err
		}
	}
	if push {
		if err := remote.WriteIndex(reference, index, remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
			return err
		}
	}
	digest, err := index.Digest()
	if err == nil {
		fmt.Printf("%s@%s\n", tag, digest)
	}
	return err
}
