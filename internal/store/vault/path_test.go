package vault

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

// A name stays in its engine's tree, also behind a proxy that decodes it again.
func FuzzLocate(f *testing.F) {
	for _, name := range []string{"a/b", "kv/team/data/a", "/a//b", "../../sys", "%2E./x/100%", `a\..\..\b`, "..%5cx"} {
		f.Add(name, true)
	}
	f.Fuzz(func(t *testing.T, name string, trim bool) {
		located, err := Config{Mount: "kv/team", TrimMount: trim}.locate("data", name)
		if err != nil {
			return
		}
		segments := strings.Split(located, "/")
		for i, segment := range segments {
			if decoded, err := url.PathUnescape(segment); err == nil {
				segments[i] = strings.ReplaceAll(decoded, `\`, "/")
			}
		}
		if resolved := path.Join(segments...); !strings.HasPrefix(resolved+"/", "kv/team/data/") {
			t.Errorf("%q may be taken for %q", located, resolved)
		}
	})
}
