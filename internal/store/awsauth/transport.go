package awsauth

import (
	"io"
	"net/http"
)

// readOnlyBodies hides the WriteTo method of the SDK's request bodies. The SDK
// closes a body as soon as the answer begins. If net/http has yet to look for
// surplus bytes in it, WriteTo then fails where Read just ends, and net/http cuts
// the answer off.
type readOnlyBodies struct{ next http.RoundTripper }

func (t readOnlyBodies) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil && request.Body != http.NoBody {
		request = request.Clone(request.Context())
		request.Body = struct{ io.ReadCloser }{request.Body}
	}
	return t.next.RoundTrip(request)
}
