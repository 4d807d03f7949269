package kubelet

import (
	"io"
	"net"
	"slices"
	"sync"
	"testing"

	"cistern.dev/cistern/test/rig"
)

// A Service passes each connection to the next of its endpoints.
type Service struct {
	Address string

	mu        sync.Mutex
	endpoints []string
	turn      int
	open      map[net.Conn]struct{}
}

func newService(t testing.TB) *Service {
	listener := rig.Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	s := &Service{Address: listener.Addr().String(), open: map[net.Conn]struct{}{}}
	t.Cleanup(func() {
		_ = listener.Close()
		s.Cut()
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.forward(conn)
		}
	}()
	return s
}

// Add adds an endpoint.
func (s *Service) Add(endpoint string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints = append(s.endpoints, endpoint)
}

// Set replaces the endpoints. Connections stay where they are, and the next goes to the first.
func (s *Service) Set(endpoints ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints, s.turn = slices.Clone(endpoints), 0
}

// Cut breaks every connection.
func (s *Service) Cut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for conn := range s.open {
		_ = conn.Close()
	}
}

func (s *Service) forward(conn net.Conn) {
	s.mu.Lock()
	endpoint := ""
	if len(s.endpoints) > 0 {
		endpoint = s.endpoints[s.turn%len(s.endpoints)]
		s.turn++
	}
	s.open[conn] = struct{}{}
	s.mu.Unlock()

	if upstream, err := net.Dial("tcp", endpoint); err == nil {
		Splice(conn, upstream)
	}
	_ = conn.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, conn)
}

// Splice copies between two connections until one ends, and closes both.
func Splice(a, b net.Conn) {
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_, _ = to.Close(), from.Close()
	}
	go pipe(a, b)
	pipe(b, a)
}
