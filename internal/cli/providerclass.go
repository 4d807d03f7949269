package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/frontend/providerclass"
	"cistern.dev/cistern/internal/store/gcpsecretmanager"
)

// classFlags stand in for the settings of the Secrets Store CSI driver and its providers.
type classFlags struct {
	providerclass.Options
	googleCluster string
	vaultCAFiles  []string
}

func providerClassFamily() family {
	return family{name: "secret-provider-classes", crds: providerclass.CRDs, join: func(c *controller) ([]frontend.Kind, error) {
		options, err := c.classes.options()
		return providerclass.Kinds(options), err
	}}
}

func (f *classFlags) register(flags *pflag.FlagSet) {
	flags.DurationVar(&f.Interval, "class-refresh-interval", 2*time.Minute, "how often the values of SecretProviderClasses are read again; 0 is never")
	flags.StringVar(&f.AzureCloud, "class-azure-cloud", "AzurePublicCloud", "the cloudName of a class that has none")
	flags.StringVar(&f.googleCluster, "class-gcp-cluster", "", "the GKE cluster as PROJECT/LOCATION/NAME, in place of asking the metadata server")
	flags.StringVar(&f.GoogleProvider, "class-gcp-identity-provider", "", "outside GKE, the workload identity provider that trusts the pods' service accounts")
	flags.StringVar(&f.VaultAuthMount, "class-vault-auth-mount", "kubernetes", "the vaultAuthMountPath of a class that has none")
	flags.StringSliceVar(&f.vaultCAFiles, "class-vault-ca-files", nil, "the files that a class may name in vaultCACertPath or vaultCADirectory")
}

func (f *classFlags) options() (options providerclass.Options, err error) {
	options = f.Options
	if f.Interval != 0 && f.Interval < time.Second {
		return options, errors.New("--class-refresh-interval: it is less than a second; give a longer one, or 0 for never")
	}
	if f.googleCluster != "" {
		parts := strings.Split(f.googleCluster, "/")
		if len(parts) != 3 {
			return options, fmt.Errorf("--class-gcp-cluster: %q is no cluster; write PROJECT/LOCATION/NAME", f.googleCluster)
		}
		options.GoogleCluster = gcpsecretmanager.Cluster{Project: parts[0], Location: parts[1], Name: parts[2]}
	}
	options.AWSRegion = cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"))
	options.VaultAddress, options.VaultNamespace = os.Getenv("VAULT_ADDR"), os.Getenv("VAULT_NAMESPACE")
	if path := os.Getenv("VAULT_CACERT"); path != "" {
		if options.VaultCA, err = os.ReadFile(path); err != nil {
			return options, fmt.Errorf("VAULT_CACERT: %w", err)
		}
	}
	options.VaultCAFiles = map[string][]byte{}
	for _, path := range f.vaultCAFiles {
		if options.VaultCAFiles[filepath.Clean(path)], err = os.ReadFile(path); err != nil {
			return options, fmt.Errorf("--class-vault-ca-files: %w", err)
		}
	}
	return options, nil
}
