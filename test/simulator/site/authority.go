package site

import (
	"cmp"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// A Certificate comes with its key.
type Certificate struct {
	*x509.Certificate
	Key crypto.Signer
}

// Issue makes a certificate that issuer signs, or that signs itself if issuer is
// nil. A nil key is made up. It is valid on testing/synctest's clock too.
func Issue(template x509.Certificate, key crypto.Signer, issuer *Certificate) *Certificate {
	if key == nil {
		key = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	}
	template.NotBefore, template.NotAfter = time.Unix(0, 0), time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	template.BasicConstraintsValid = true
	issuer = cmp.Or(issuer, &Certificate{&template, key})
	der := must(x509.CreateCertificate(rand.Reader, &template, issuer.Certificate, key.Public(), issuer.Key))
	return &Certificate{must(x509.ParseCertificate(der)), key}
}

// authority signs for all Sites of a process.
var authority = sync.OnceValue(func() *Certificate {
	return Issue(x509.Certificate{Subject: pkix.Name{CommonName: "Cistern simulators"}, IsCA: true, KeyUsage: x509.KeyUsageCertSign}, nil, nil)
})

func certificateFor(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	leaf := Issue(x509.Certificate{DNSNames: []string{cmp.Or(hello.ServerName, "localhost")}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, nil, authority())
	return &tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: leaf.Key}, nil
}

// CA returns the PEM certificate that vouches for every Site of this process.
func CA() []byte { return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority().Raw}) }

// Trust makes this process trust the Sites and no other server, and use no
// proxy. Call it before the first connection.
var Trust = sync.OnceFunc(func() {
	roots := x509.NewCertPool()
	roots.AddCert(authority().Certificate)
	_ = os.Setenv("GODEBUG", os.Getenv("GODEBUG")+",x509usefallbackroots=1")
	_ = os.Setenv("NO_PROXY", "*")
	x509.SetFallbackRoots(roots)
})

// TrustEnv writes the CA into dir, and returns the variable that makes another
// process trust it.
func TrustEnv(dir string) (string, error) {
	path := filepath.Join(dir, "simulators.crt")
	return "SSL_CERT_FILE=" + path, os.WriteFile(path, CA(), 0o600)
}

// must is for what fails only if the system has no randomness.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
