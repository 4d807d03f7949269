package oauth

import (
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"cistern.dev/cistern/internal/store"
)

func TestLimitOfAnAnswer(t *testing.T) {
	for size, fits := range map[int]bool{1 << 20: true, 1<<20 + 1: false} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, size)) }))
		t.Cleanup(server.Close)
		response, err := (&Exchange{Context: t.Context(), Transport: server.Client().Transport}).Client().Get(server.URL)
		if err != nil {
			t.Fatal(err)
		}
		_, err = io.ReadAll(response.Body)
		if _ = response.Body.Close(); fits != (err == nil) || !fits && !strings.Contains(store.AsError(err).Message, "over 1 MiB") {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

// Nothing but a short code is taken from a refusal.
func FuzzErrorCode(f *testing.F) {
	f.Add(`{"error": "invalid_client", "error_description": "AADSTS7000215: the secret hunter2 is wrong"}`)
	f.Add(`{"error": {"status": "PERMISSION_DENIED"}, "error_description": "a\nb"}`)
	code := regexp.MustCompile(`^( \(\w{1,40}\))?$`)
	f.Fuzz(func(t *testing.T, body string) {
		if got := errorCode(strings.NewReader(body)); !code.MatchString(got) {
			t.Errorf("got %q", got)
		}
	})
}
