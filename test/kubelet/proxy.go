package kubelet

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"cistern.dev/cistern/test/simulator/site"
)

// ProxyTo returns the variable that leads another process to a simulator under
// every host name. A class names a vault, and has no way to give its address.
func ProxyTo(t testing.TB, to *site.Site) string {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		upstream, err := to.Dial(request.Context(), "tcp", request.Host)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			_ = upstream.Close()
			return
		}
		_, _ = conn.Write([]byte("HTTP/1.1 200 OK\r\n\r\n"))
		Splice(conn, upstream)
	}))
	t.Cleanup(proxy.Close)
	return "HTTPS_PROXY=" + proxy.URL
}
