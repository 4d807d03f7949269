package awsauth

import (
	"io"
	"net/http"
	"strings"
	"testing"

	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// lateLook does what net/http does when the answer overtakes its writer.
type lateLook struct{}

func (lateLook) RoundTrip(request *http.Request) (*http.Response, error) {
	_, _ = io.CopyN(io.Discard, request.Body, request.ContentLength)
	_ = request.Body.Close()
	_, err := io.Copy(io.Discard, request.Body)
	return &http.Response{Body: http.NoBody}, err
}

func TestAFastAnswerIsNotCutOff(t *testing.T) {
	request, err := smithyhttp.NewStackRequest().(*smithyhttp.Request).SetStream(strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	request.ContentLength = 2
	response, err := readOnlyBodies{lateLook{}}.RoundTrip(request.Build(t.Context()))
	if _ = response.Body.Close(); err != nil {
		t.Error(err)
	}
}
