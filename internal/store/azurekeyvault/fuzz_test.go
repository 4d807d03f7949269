package azurekeyvault

import (
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// A name and a version are taken just if they have the documented form.
func FuzzName(f *testing.F) {
	for _, text := range []string{"db", "pem/cert/web", "tls/a/b", "../keys/x", "Versions", strings.Repeat("a", 127)} {
		f.Add(text)
	}
	names := regexp.MustCompile(`^(|secret/|cert/|key/|tls/|pem/(?:secret|cert|key)/)([-0-9A-Za-z]{1,127})$`)
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parseName(text)
		if want := names.FindStringSubmatch(text); (want != nil) != (err == nil) || want != nil && parsed.object != want[2] {
			t.Errorf("got %+v, %v", parsed, err)
		}
		if isVersion(text) && (url.PathEscape(text) != text || strings.Contains(text, ".")) {
			t.Error("as a version it could change the path")
		}
	})
}

// An address is an endpoint for the operator to judge, unless it leads to Microsoft.
func FuzzAddress(f *testing.F) {
	for _, text := range []string{"https://Shop.vault.azure.net:443/", "https://shop.vault.azure.net.example.org", "https://a.vault.azure.cn@example.org", "https://[::1%25.vault.azure.net]"} {
		f.Add(text)
	}
	microsoft := regexp.MustCompile(`^[^.:\[]*\.(vault|managedhsm)\.(azure\.net|usgovcloudapi\.net|azure\.cn)$`)
	f.Fuzz(func(t *testing.T, text string) {
		if len(Config{VaultURL: text}.Traits().Endpoints) > 0 {
			return
		}
		if vault, err := origin(text); err != nil || !microsoft.MatchString(vault.Hostname()) || vault.Port() != "" {
			t.Errorf("it leads to %v: %v", vault, err)
		}
	})
}

// A challenge names a host, and a tenant that is one segment of a path.
func FuzzChallenge(f *testing.F) {
	f.Add(`Bearer authorization="https://login.example/tenant/more", resource="https://vault.azure.net"`)
	f.Add(`Bearer authorization_uri="https://login.example/a%2Fb" scope="https://vault.azure.net/.default"`)
	f.Fuzz(func(t *testing.T, header string) {
		if drawn := parseChallenge(header); drawn != nil && (drawn.resource.Host == "" || strings.Contains(drawn.tenant, "/")) {
			t.Errorf("got %+v", drawn)
		}
	})
}
