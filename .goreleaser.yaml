# The binaries of a release. `make image` builds the image.
version: 2
project_name: cistern
dist: bin/release

builds:
  - main: ./cmd/cistern
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X cistern.dev/cistern/internal/cli.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
    goos: [linux, darwin]
    goarch: [amd64, arm64]

archives:
  - formats: [tar.gz]

checksum:
  name_template: checksums.txt
  extra_files:
    - glob: deploy/cistern.yaml

release:
  draft: true
  extra_files:
    - glob: deploy/cistern.yaml
