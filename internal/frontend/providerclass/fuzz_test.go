package providerclass

import (
	"errors"
	"path/filepath"
	"testing"

	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/render/exactjson"
)

// Parameters give files within the volume, or a Problem.
func FuzzParameters(f *testing.F) {
	for provider, parameters := range usual {
		for name, value := range parameters {
			f.Add(provider, name, value)
		}
	}
	f.Add("aws", "objects", jmes("app/db", "list[?n==`1`].v | [0]")["objects"])
	f.Add("azure", "objects", "array:\n  - |\n    objectName: a\n    objectType: secret\n    objectAlias: ../x\n")
	f.Fuzz(func(t *testing.T, provider, name, value string) {
		layout, err := newWorld().lay(provider, texts{name: value})
		if err != nil && !errors.Is(err, plan.ErrPending) && plan.AsProblem(err).Reason == plan.APIError {
			t.Errorf("the error is no Problem: %v", err)
		}
		for _, file := range layout.Files {
			if !filepath.IsLocal(file.Path) {
				t.Errorf("%q leaves the volume", file.Path)
			}
		}
	})
}

// A JMESPath expression gives no more than growth allows for.
func FuzzGrowth(f *testing.F) {
	for _, path := range []string{"user", "[@,@][]", "{a: @, b: list[*].[v, n]}", "join(':', [user, to_string(@)])", "map(&[@, '[,'], list)", "merge(@, {a: keys(@)})"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		expression, err := compile(path)
		if err != nil || len(path) > maxExpression || growth(path) > maxGrowth {
			return
		}
		input, _ := exactjson.Decode(document)
		result, _ := exactjson.Encode(evaluate(expression, withFloats(input)), "")
		// What the expression spells out may be there once for each member, and escaped.
		if most := growth(path) * (2*len(document) + 32*len(path)); len(result) > most {
			t.Errorf("it gives %d bytes, and its growth is %d", len(result), growth(path))
		}
	})
}
