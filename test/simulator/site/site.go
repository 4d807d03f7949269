// Package site serves a simulator over TLS, under any host name.
package site

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"

	"google.golang.org/grpc/test/bufconn"
)

// Silent is the log of a server whose clients fail on purpose.
var Silent = log.New(io.Discard, "", 0)

// A Site is a running server.
type Site struct {
	// URL is on loopback. A Site in memory has none.
	URL string

	server *http.Server
	dial   func(context.Context) (net.Conn, error)
}

// Start serves handler on loopback.
func Start(handler http.Handler) (*Site, error) { return start(handler, "https") }

// StartPlain is Start without TLS, as metadata servers are.
func StartPlain(handler http.Handler) (*Site, error) { return start(handler, "http") }

func start(handler http.Handler, scheme string) (*Site, error) {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := serve(handler, listener, scheme)
	s.URL = scheme + "://" + listener.Addr().String()
	s.dial = func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
	}
	return s, nil
}

// InMemory serves handler to Dial alone, which testing/synctest can wait for.
func InMemory(handler http.Handler) *Site { return inMemory(handler, "https") }

// InMemoryPlain is InMemory without TLS.
func InMemoryPlain(handler http.Handler) *Site { return inMemory(handler, "http") }

func inMemory(handler http.Handler, scheme string) *Site {
	listener := bufconn.Listen(1 << 18)
	s := serve(handler, gentleListener{listener}, scheme)
	s.dial = func(ctx context.Context) (net.Conn, error) { return gentle(listener.DialContext(ctx)) }
	return s
}

func serve(handler http.Handler, listener net.Listener, scheme string) *Site {
	if scheme == "https" {
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: certificateFor, NextProtos: []string{"h2", "http/1.1"}})
	}
	s := &Site{server: &http.Server{Handler: handler, ErrorLog: Silent}}
	go func() { _ = s.server.Serve(listener) }() // until Close
	return s
}

// Dial is for store.Env. Every address leads to the Site, so that a test can use
// the vendor's own host names and still reach nothing else.
func (s *Site) Dial(ctx context.Context, _, _ string) (net.Conn, error) { return s.dial(ctx) }

// Close ends the server and its connections.
func (s *Site) Close() { _ = s.server.Close() }

// An Object is a JSON object to answer with.
type Object = map[string]any

// Answer sends JSON.
func Answer(w http.ResponseWriter, status int, body Object) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have left
}

// Route returns a Dial that leads each of these addresses to its Site, and all
// others to the last.
func Route(sites map[string]*Site, others *Site) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		return cmp.Or(sites[address], others).dial(ctx)
	}
}
