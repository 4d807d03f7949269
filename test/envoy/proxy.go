// Package envoy stands in for Envoy: a client that follows the xDS protocol's
// rules on a real socket, and serves TLS with what it receives.
package envoy

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	secretv3 "github.com/envoyproxy/go-control-plane/envoy/service/secret/v3"
	statuspb "google.golang.org/genproto/googleapis/rpc/status"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/anypb"
)

// TypeURL is that of secrets.
const TypeURL = "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.Secret"

// Options say how a Proxy behaves.
type Options struct {
	Socket string
	Names  []string
	Delta  bool
	// Judge may reject a secret that is well formed, or take its time.
	Judge func(*tlsv3.Secret) error
}

// A Proxy keeps one stream open, and resumes with the versions that it holds.
type Proxy struct {
	// Address serves TLS with the certificate that was last accepted.
	Address string
	options Options
	t       testing.TB

	mu          sync.Mutex
	pushes      int
	secrets     map[string]*tlsv3.Secret
	certificate *tls.Certificate

	// These belong to the stream.
	state    string
	versions map[string]string
}

// Dial connects to a socket, however long its path.
func Dial(t testing.TB, socket string) secretv3.SecretDiscoveryServiceClient {
	dial := func(ctx context.Context, _ string) (net.Conn, error) {
		dir, err := os.Open(filepath.Dir(socket))
		if err != nil {
			return nil, err
		}
		defer dir.Close()
		return new(net.Dialer).DialContext(ctx, "unix", fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(socket)))
	}
	conn, err := grpc.NewClient("passthrough:///sds", grpc.WithContextDialer(dial), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.WaitForReady(true)),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 2, MaxDelay: time.Second}, MinConnectTimeout: time.Minute}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return secretv3.NewSecretDiscoveryServiceClient(conn)
}

// Start runs a Proxy until the test ends.
func Start(t testing.TB, options Options) *Proxy {
	p := &Proxy{options: options, t: t, secrets: map[string]*tlsv3.Secret{}, versions: map[string]string{}}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{GetCertificate: p.serving})
	if err != nil {
		t.Fatal(err)
	}
	p.Address = listener.Addr().String()
	client, follow := Dial(t, options.Socket), p.followStates
	if options.Delta {
		follow = p.followDeltas
	}
	var running sync.WaitGroup
	running.Go(func() {
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			_ = follow(ctx, client) // as Envoy does, it tries again whatever the cause
		}
	})
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.(*tls.Conn).Handshake() // the client tells
			_ = conn.Close()
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return p
}

var node = &corev3.Node{Id: "proxy", Cluster: "test"}

func (p *Proxy) followStates(ctx context.Context, client secretv3.SecretDiscoveryServiceClient) error {
	stream, err := client.StreamSecrets(ctx)
	for request := (&discoveryv3.DiscoveryRequest{Node: node}); err == nil; {
		request.TypeUrl, request.ResourceNames, request.VersionInfo = TypeURL, p.options.Names, p.state
		_ = stream.Send(request) // Recv tells
		var response *discoveryv3.DiscoveryResponse
		if response, err = stream.Recv(); err == nil {
			request = &discoveryv3.DiscoveryRequest{ResponseNonce: response.GetNonce(), ErrorDetail: p.take(response, response.GetResources())}
			if request.GetErrorDetail() == nil {
				p.state = response.GetVersionInfo()
			}
		}
	}
	return err
}

func (p *Proxy) followDeltas(ctx context.Context, client secretv3.SecretDiscoveryServiceClient) error {
	stream, err := client.DeltaSecrets(ctx)
	request := &discoveryv3.DeltaDiscoveryRequest{Node: node, ResourceNamesSubscribe: p.options.Names, InitialResourceVersions: maps.Clone(p.versions)}
	for err == nil {
		request.TypeUrl = TypeURL
		_ = stream.Send(request) // Recv tells
		var response *discoveryv3.DeltaDiscoveryResponse
		if response, err = stream.Recv(); err != nil {
			break
		}
		var packed []*anypb.Any
		for _, resource := range response.GetResources() {
			packed = append(packed, resource.GetResource())
		}
		request = &discoveryv3.DeltaDiscoveryRequest{ResponseNonce: response.GetNonce(), ErrorDetail: p.take(response, packed)}
		if request.GetErrorDetail() == nil {
			for _, resource := range response.GetResources() {
				p.versions[resource.GetName()] = resource.GetVersion()
			}
			for _, name := range response.GetRemovedResources() {
				delete(p.versions, name) // Envoy goes on using the secret
			}
		}
	}
	return err
}

type response interface {
	GetTypeUrl() string
	GetNonce() string
	ValidateAll() error
}

// take fails the test for what breaks the protocol, and returns the detail of a NACK.
func (p *Proxy) take(whole response, resources []*anypb.Any) *statuspb.Status {
	p.mu.Lock()
	p.pushes++
	p.mu.Unlock()
	if err := whole.ValidateAll(); err != nil || whole.GetTypeUrl() != TypeURL || whole.GetNonce() == "" {
		p.t.Errorf("a response has the type %q and the nonce %q: %v", whole.GetTypeUrl(), whole.GetNonce(), err)
	}
	for _, packed := range resources {
		secret := &tlsv3.Secret{}
		if err := errors.Join(packed.UnmarshalTo(secret), secret.ValidateAll()); err != nil || !slices.Contains(p.options.Names, secret.GetName()) {
			p.t.Errorf("the resource %q is malformed, or was not asked for: %v", secret.GetName(), err)
		}
		if judge := p.options.Judge; judge != nil {
			if err := judge(secret); err != nil {
				return &statuspb.Status{Code: 13, Message: err.Error()}
			}
		}
		if err := p.install(secret); err != nil {
			p.t.Errorf("the resource %q is bad material: %v", secret.GetName(), err)
		}
	}
	return nil
}

func (p *Proxy) install(secret *tlsv3.Secret) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.secrets[secret.GetName()] = secret
	if trust := secret.GetValidationContext(); trust != nil && !x509.NewCertPool().AppendCertsFromPEM(trust.GetTrustedCa().GetInlineBytes()) {
		return errors.New("there is nothing to trust")
	}
	if pair := secret.GetTlsCertificate(); pair != nil {
		certificate, err := tls.X509KeyPair(pair.GetCertificateChain().GetInlineBytes(), pair.GetPrivateKey().GetInlineBytes())
		p.certificate = &certificate
		return err
	}
	return nil
}

func (p *Proxy) serving(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.certificate == nil {
		return nil, errors.New("no certificate has come")
	}
	return p.certificate, nil
}

// Pushes counts the responses of all the Proxy's streams.
func (p *Proxy) Pushes() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pushes
}

// Secret returns the last accepted version of a resource, or nil.
func (p *Proxy) Secret(name string) *tlsv3.Secret {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.secrets[name]
}
