package schema

import (
	"maps"
	"slices"
	"testing"

	"cistern.dev/cistern/internal/crds"
)

// That they then judge as the API server does is tested against one.
func TestEveryRuleOfTheCRDsCompiles(t *testing.T) {
	schemas, err := Load(crds.Native, nil)
	if err != nil {
		t.Fatal(err)
	}
	rules := 0
	for left := slices.Collect(maps.Values(schemas)); len(left) > 0; left = left[1:] {
		if s := left[0]; s != nil {
			left = append(slices.AppendSeq(left, maps.Values(s.Properties)), s.Items, s.Additional)
			for _, rule := range s.Rules {
				if _, err := compile(rule.Rule); err != nil {
					t.Error(err)
				}
				rules++
			}
		}
	}
	if rules < 50 {
		t.Errorf("only %d rules were found", rules)
	}
}

func TestWhatTheParserLacksIsRefused(t *testing.T) {
	for _, rule := range []string{"self + 1", "self.startsWith('a')", "size(self) <= 1", "self == true", "self ? 1 : 2", "has(self.a", "self.matches('\\\\d')", ""} {
		if _, err := compile(rule); err == nil {
			t.Errorf("%q compiles", rule)
		}
	}
}
