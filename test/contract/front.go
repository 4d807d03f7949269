package contract

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"
)

// A Front stands before an HTTP store, counts its requests, and answers in its
// place when told to. It gives a real server the faults that it has no switch for.
type Front struct {
	URL string

	requests atomic.Int64
	stand    atomic.Pointer[http.HandlerFunc]
}

// NewFront serves next on loopback until the test ends.
func NewFront(t *testing.T, next http.Handler) *Front {
	f := &Front{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.requests.Add(1)
		if stand := f.stand.Load(); stand != nil {
			(*stand)(w, r)
			return
		}
		next.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

// Proxy passes requests on to the server at address.
func Proxy(t *testing.T, address string) http.Handler {
	target, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	return httputil.NewSingleHostReverseProxy(target)
}

// Requests is for [Harness.Requests].
func (f *Front) Requests() int { return int(f.requests.Load()) }

// Intercept gives every request to handler until restore.
func (f *Front) Intercept(handler http.HandlerFunc) (restore func()) {
	f.stand.Store(&handler)
	return func() { f.stand.Store(nil) }
}

// Answer gives every request this answer until restore.
func (f *Front) Answer(status int, body string) (restore func()) {
	return f.Intercept(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

// Break is for [Harness.Break].
func (f *Front) Break(_ *testing.T, text string) (restore func()) {
	return f.Answer(http.StatusInternalServerError, fmt.Sprintf(`{"message": %q, "errors": [%[1]q]}`, text))
}

// Garble is for [Harness.Garble].
func (f *Front) Garble(_ *testing.T, text string) (restore func()) {
	return f.Answer(http.StatusOK, `{"data": {"value": "`+text)
}

// Hang is for [Harness.Hang].
func (f *Front) Hang(*testing.T) (restore func()) {
	return f.Intercept(func(_ http.ResponseWriter, r *http.Request) {
		// A server notices that the client has left only once the body is read.
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
}
