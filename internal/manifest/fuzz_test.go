package manifest_test

import (
	"strings"
	"testing"

	"cistern.dev/cistern/internal/manifest"
)

// Any file is read or refused, and the same way with Windows' line ends.
func FuzzRead(f *testing.F) {
	for _, text := range []string{
		"kind: A\nspec: {a: &x [1], b: *x}\n---\n# nothing\n---\nkind: List\nitems: [{kind: B}]\n",
		`{"kind": "A"} {"kind": "B"}`, "a: &a [*a]\n", "<<: {kind: A}\n", "\xff\xfek\x00",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		count := func(text string) int {
			documents, _, _ := manifest.Read([]string{manifest.Stdin}, strings.NewReader(text))
			return len(documents)
		}
		plain := count(text)
		ascii := !strings.ContainsFunc(text, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' })
		if windows := count(strings.ReplaceAll(text, "\n", "\r\n")); ascii && windows != plain {
			t.Errorf("%d objects, and %d with CRLF", plain, windows)
		}
	})
}
