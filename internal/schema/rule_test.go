package schema

import (
	"go/constant"
	"go/token"
	"go/types"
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

// Go and CEL agree on numbers, comparisons and logic, so Go's type checker is the reference.
func FuzzRule(f *testing.F) {
	tokens := []string{"(1 <= 2)", "(2 == 1)", "&&", "||", "!", "(", ")", "==", "!=", "<=", ">=", "1", "2"}
	f.Add([]byte{0, 3, 1, 2, 1})
	f.Add([]byte{4, 5, 11, 10, 12, 2, 0, 6, 7, 0})
	f.Fuzz(func(t *testing.T, choices []byte) {
		rule := ""
		for _, choice := range choices[:min(len(choices), 40)] {
			rule += tokens[int(choice)%len(tokens)] + " "
		}
		got, err := compile(rule)
		want, invalid := types.Eval(token.NewFileSet(), nil, token.NoPos, rule)
		if invalid == nil && want.Value.Kind() == constant.Bool && (err != nil || got(nil) != constant.BoolVal(want.Value)) {
			t.Errorf("%s is not %v: %v", rule, want.Value, err)
		}
	})
}
