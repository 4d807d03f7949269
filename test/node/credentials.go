//go:build linux

package node

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"cistern.dev/cistern/test/cluster"
)

// writeCredentials gives the kubelet an identity of its own, so that it has no
// more rights than on any other cluster.
func writeCredentials() error {
	chain, key, err := cert.GenerateSelfSignedCertKey(address, []net.IP{net.ParseIP(apiServerService)}, nil)
	if err != nil {
		return err
	}
	signer, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	user := func() *rest.Config {
		return &rest.Config{Host: "https://" + address + ":6443", BearerToken: rand.Text(), TLSClientConfig: rest.TLSClientConfig{CAData: chain}}
	}
	admin, kubelet := user(), user()
	tokens := fmt.Appendf(nil, "%s,admin,admin,system:masters\n%s,system:node:%s,kubelet,system:nodes\n", admin.BearerToken, kubelet.BearerToken, Name)
	return errors.Join(
		os.WriteFile(file("tls.crt"), chain, 0o600),
		os.WriteFile(file("tls.key"), key, 0o600),
		os.WriteFile(file("sa.key"), signer, 0o600),
		os.WriteFile(file("tokens.csv"), tokens, 0o600),
		cluster.WriteKubeconfig(admin, Kubeconfig),
		cluster.WriteKubeconfig(kubelet, file("kubelet.kubeconfig")))
}
