package cli

import (
	"github.com/spf13/pflag"

	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/frontend/externalsecret"
)

type externalSecretsFlags externalsecret.Options

func (f *externalSecretsFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.LeaveUnsupported, "leave-unsupported", false, "leave ExternalSecrets that Cistern cannot serve to the operator running beside it, in place of refusing them")
	flags.StringVar(&f.ControllerClass, "controller-class", "default", "serve the SecretStores whose spec.controller is this, or empty")
}

func externalSecretsFamily() family {
	return family{name: "external-secrets", crds: externalsecret.CRDs, join: func(c *controller) ([]frontend.Kind, error) {
		return externalsecret.Kinds(externalsecret.Options(c.externalSecrets)), nil
	}}
}
