package azurekeyvault

import (
	"os"
	"slices"
	"strings"
)

// A cloud is one of Microsoft's separate installations of Azure.
type cloud struct {
	// domains are those of its vaults and of its managed HSMs. Each is also the
	// resource that their tokens are made for.
	domains []string
	// authorities are its login hosts, the usual one first.
	authorities []string
}

var clouds = []cloud{
	{[]string{"vault.azure.net", "managedhsm.azure.net"}, []string{"login.microsoftonline.com"}},
	{[]string{"vault.usgovcloudapi.net", "managedhsm.usgovcloudapi.net"}, []string{"login.microsoftonline.us"}},
	{[]string{"vault.azure.cn", "managedhsm.azure.cn"}, []string{"login.chinacloudapi.cn", "login.partner.microsoftonline.cn"}},
}

func cloudOfDomain(domain string) *cloud {
	for i := range clouds {
		if slices.Contains(clouds[i].domains, domain) {
			return &clouds[i]
		}
	}
	return nil
}

func cloudOfVault(host string) *cloud {
	_, domain, _ := strings.Cut(host, ".")
	return cloudOfDomain(domain)
}

func isMicrosoftAuthority(address string) bool {
	authority, err := origin(address)
	return err == nil && slices.ContainsFunc(clouds, func(c cloud) bool { return slices.Contains(c.authorities, authority.Host) })
}

// defaultAuthority returns where to log in for a resource's tokens. AKS sets
// AZURE_AUTHORITY_HOST to the cluster's cloud, which need not be the vault's, so
// against a known cloud the variable wins only if it names some other server.
func defaultAuthority(resourceHost string) string {
	operators := os.Getenv("AZURE_AUTHORITY_HOST")
	if known := cloudOfDomain(resourceHost); known != nil && (operators == "" || isMicrosoftAuthority(operators)) {
		return "https://" + known.authorities[0]
	}
	return operators
}
