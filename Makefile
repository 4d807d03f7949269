.PHONY: generate
generate:
	go build -C tools -o ../.tools/bin/controller-gen sigs.k8s.io/controller-tools/cmd/controller-gen
	.tools/bin/controller-gen object crd paths=./api/... output:crd:dir=internal/crds/native
