package providerclass

import (
	"fmt"
	"strings"
	"testing"
)

func TestLimitsOfAClass(t *testing.T) {
	numbered := func(n int, format string) string {
		var text strings.Builder
		for i := range n {
			fmt.Fprintf(&text, format, i)
		}
		return text.String()
	}
	for _, c := range []struct {
		provider   string
		limit      int
		parameters func(n int) texts
		says       string
	}{
		{"azure", 2000, func(n int) texts {
			return objects("array: [" + numbered(n, "{objectName: a, objectType: secret, objectAlias: f%d},") + "]")
		}, "objects.array: it has more than 2000 entries; split"},
		{"aws", 2000, func(n int) texts {
			return objects("- {objectName: app/db, objectType: secretsmanager, jmesPath: [" + numbered(n-1, "{path: user, objectAlias: f%d},") + "]}")
		}, "jmesPath[1999].path: the class has more than 2000 files; split"},
		{"aws", 512, func(n int) texts { return jmes("app/db", fmt.Sprintf("%*s", n, "user")) }, "path: the expression is too long"},
		{"aws", 10, func(n int) texts { return jmes("app/db", strings.Repeat("[@,@][0] | ", n)+"user") }, "could grow too large"},
	} {
		if _, err := newWorld().lay(c.provider, c.parameters(c.limit)); err != nil {
			t.Errorf("at %d: %v", c.limit, err)
		}
		if _, err := newWorld().lay(c.provider, c.parameters(c.limit+1)); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("past %d: got %v, want %q", c.limit, err, c.says)
		}
	}
}

func TestLimitOfWhatYAMLCosts(t *testing.T) {
	const keys = 1000
	twice := strings.Repeat("a: 1\n", keys)
	w := newWorld()
	w.values["projects/p/secrets/a/versions/1"] = twice
	for provider, parameters := range map[string]texts{
		"azure": objects(twice),
		"gcp":   {"secrets": "- {resourceName: projects/p/secrets/a/versions/1, path: a, extractYAMLKey: a}"},
	} {
		if allocations := testing.AllocsPerRun(1, func() {
			if _, err := w.lay(provider, parameters); err == nil || !strings.Contains(err.Error(), "map") {
				t.Errorf("%s: got %v", provider, err)
			}
		}); allocations > 50*keys {
			t.Errorf("%s: %v allocations", provider, allocations)
		}
	}
}
