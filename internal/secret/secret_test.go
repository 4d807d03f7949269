package secret_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"cistern.dev/cistern/internal/secret"
)

func TestNothingPrintsTheValue(t *testing.T) {
	v := secret.New("hunter2")
	holder := struct {
		Open   secret.Value
		closed secret.Value
		byKey  map[string]secret.Value
	}{v, v, map[string]secret.Value{"k": v}}

	var out bytes.Buffer
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d"} {
		fmt.Fprintf(&out, verb+verb+verb, v, holder, &holder)
	}
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v, "holder", holder)
	slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v, "holder", holder)
	if err := json.NewEncoder(&out).Encode(holder); err != nil {
		t.Fatal(err)
	}
	for _, form := range []string{"hunter2", "68756e74657232", "aHVudGVyMg", "104 117 110"} {
		if strings.Contains(out.String(), form) {
			t.Errorf("the value shows as %s in %s", form, &out)
		}
	}
}

func TestBytesAreKeptAndCopied(t *testing.T) {
	raw := []byte{0, 0xff, '\r', '\n'}
	v := secret.New(raw)
	raw[0] = 1
	v.Bytes()[1] = 1
	if v.Text() != "\x00\xff\r\n" {
		t.Errorf("got %q", v.Text())
	}
}
