package schema

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"cistern.dev/cistern/internal/crds"
	"cistern.dev/cistern/internal/manifest"
)

func rootOf(t *testing.T, text string) *yaml.Node {
	t.Helper()
	documents, findings, _ := manifest.Read([]string{manifest.Stdin}, strings.NewReader(text))
	if len(documents) != 1 {
		t.Fatal(findings)
	}
	return documents[0].Root
}

// many gives n entries, with each one's number in place of #.
func many(n int, entry string) string {
	var entries strings.Builder
	for i := range n {
		entries.WriteString(strings.ReplaceAll(entry, "#", fmt.Sprint(i)) + ",")
	}
	return entries.String()
}

func TestLimitsOfTheCRDsHoldOffline(t *testing.T) {
	schemas, err := Load(crds.Native, nil)
	if err != nil {
		t.Fatal(err)
	}
	const store, aws = "store: {name: s}, ", "awsSecretsManager: {region: eu-west-1}, "
	for _, c := range []struct {
		kind, spec, entry string
		limit             int
		refusal           string
	}{
		{"SecretBundle", store + "sources: [%s]", "{extract: a#}", 1000, "spec.sources: it has more than 1000 entries; use fewer"},
		{"SecretBundle", store + "sources: [{extract: a}], template: {%s}", "a#: b", 1000, "spec.template: it has more than 1000 entries; use fewer"},
		{"SecretBundle", store + "sources: [{extract: a, rename: [%s]}]", "{from: a}", 32, "spec.sources[0].rename: it has more than 32 entries; use fewer"},
		{"SecretBundle", store + "sources: [{extract: '%s'}]", "", 2048, "spec.sources[0].extract: it has more than 2048 characters; shorten it"},
		{"ClusterStore", aws + "allow: [%s]", "{namespaceSelector: {}, names: [a]}", 256, "spec.allow: it has more than 256 entries; use fewer"},
	} {
		faults := func(n int) []manifest.Finding {
			return schemas[c.kind].Read(rootOf(t, "spec: {"+fmt.Sprintf(c.spec, many(n, c.entry))+"}")).Faults
		}
		if at, past := faults(c.limit), faults(c.limit+1); at != nil || len(past) != 1 || past[0].Message() != c.refusal {
			t.Errorf("%s: at the limit %v, and past it %v", c.spec, at, past)
		}
	}
}

// A status may hold anything, and is read to its end.
func TestLimitShapesCostNoMoreThanTheirSize(t *testing.T) {
	list := "[" + strings.Repeat("0,", 2000) + "0]"
	cost := func(text string) uint64 {
		root := rootOf(t, text)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		new(Schema).Read(root)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	plain := cost(`{"a":` + list + "}")
	for shape, text := range map[string]string{
		"a long key":   `{"` + strings.Repeat("k", 1<<16) + `":` + list + "}",
		"deep nesting": strings.Repeat(`{"a":`, 99) + list + strings.Repeat("}", 99),
	} {
		if got := cost(text); got > 2*plain {
			t.Errorf("a list takes %d bytes, and below %s %d", plain, shape, got)
		}
	}
}
