package access

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"cistern.dev/cistern/internal/store"
)

// An Endpoint is a scheme, a host and a port. The host may start with "*.".
type Endpoint struct{ scheme, host, port string }

// ParseEndpoint reads a URL such as https://*.vault.example.com:8200.
func ParseEndpoint(text string) (Endpoint, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" {
		return Endpoint{}, fmt.Errorf("%q is not a URL such as https://vault.example.com:8200", text)
	}
	port := cmp.Or(parsed.Port(), map[string]string{"http": "80", "https": "443"}[parsed.Scheme])
	return Endpoint{parsed.Scheme, strings.ToLower(parsed.Hostname()), port}, nil
}

func (e Endpoint) covers(host, port string) bool {
	domain, wild := strings.CutPrefix(e.host, "*.")
	// An IPv6 address may end in any zone, even one that looks like a domain.
	return port == e.port && (host == e.host || wild && strings.HasSuffix(host, "."+domain) && !strings.Contains(host, ":"))
}

func (p Policy) lists(text string) bool {
	chosen, err := ParseEndpoint(text)
	return err == nil && slices.ContainsFunc(p.Endpoints, func(listed Endpoint) bool {
		return listed.scheme == chosen.scheme && listed.covers(chosen.host, chosen.port)
	})
}

func hostOf(text string) string {
	endpoint, _ := ParseEndpoint(text) // the backend reports a URL that does not parse
	return endpoint.host
}

// awsLocal holds the IPv6 addresses of AWS's metadata and pod identity services.
var awsLocal = netip.MustParsePrefix("fd00:ec2::/32")

func isLinkLocal(host string) bool {
	address, err := netip.ParseAddr(host)
	address = address.Unmap().WithZone("")
	return err == nil && (address.IsLinkLocalUnicast() || awsLocal.Contains(address))
}

// Dialer returns what opens the store's connections. For a tenant it judges the
// address that a name resolves to, so neither DNS nor a redirect leads to a
// cloud's metadata service.
func (g *Grant) Dialer() func(ctx context.Context, network, address string) (net.Conn, error) {
	tenant, listed := g.store.Tenant, g.policy.Endpoints
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		var dialer net.Dialer
		host, port, _ := net.SplitHostPort(strings.ToLower(address))
		if tenant && !slices.Contains(listed, Endpoint{"http", host, port}) && !slices.Contains(listed, Endpoint{"https", host, port}) {
			dialer.Control = refuseLinkLocal
		}
		return dialer.DialContext(ctx, network, address)
	}
}

func refuseLinkLocal(_, address string, _ syscall.RawConn) error {
	if host, _, _ := net.SplitHostPort(address); isLinkLocal(host) {
		return store.Errorf(store.Invalid, "the endpoint leads to a link-local address, which a namespaced store may not reach")
	}
	return nil
}
