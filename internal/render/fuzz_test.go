package render_test

import (
	"maps"
	"strings"
	"testing"

	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/render"
	"cistern.dev/cistern/internal/secret"
)

// rendersSoundly fails unless content gives the same files twice, or a Problem that holds no value.
func rendersSoundly(t *testing.T, content *plan.Content, document string) {
	values := &shelf{values: texts{"v": strings.ReplaceAll(document, "SECRET", "hunter2")}}
	files, err := render.Render(content, values)
	if err != nil {
		if problem := plan.AsProblem(err); problem.Reason == plan.APIError || strings.Contains(problem.Error(), "hunter2") {
			t.Errorf("the error is %v", err)
		}
		return
	}
	if again, err := render.Render(content, values); err != nil || !maps.EqualFunc(files.Data, again.Data, secret.Value.Equal) {
		t.Errorf("a second rendering differs (%v)", err)
	}
}

func FuzzProperty(f *testing.F) {
	for _, property := range []string{"a", "a.b", "l.0", `l.#(n==1).v`, "l.#.v", "@this", `a\.b`, "[a,a]", "a|@pretty"} {
		f.Add(`{"a":{"b":"SECRET"},"a.b":1.50,"l":[{"n":1,"v":"SECRET"}]}`, property)
		f.Add(`{"a":"SECRET`, property)
	}
	f.Fuzz(func(t *testing.T, document, property string) {
		if !strings.Contains(property+document, "hunter") {
			rendersSoundly(t, &plan.Content{Sources: []plan.Source{one("v", property)}}, document)
		}
	})
}

func FuzzTemplate(f *testing.F) {
	for _, text := range []string{
		`{{ .k | upper }}`, `{{ (fromJson .k).a }}`, `{{ range until 3 }}{{ $.k | b64dec }}{{ end }}`, `{{ fail .k }}`,
		`{{ define "x" }}{{ template "x" . }}{{ end }}{{ template "x" . }}`, `{{ printf "%9999d" 1 }}`, `{{ index (dict) .k }}`, `{{ range .k }}{{ end }}`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !strings.Contains(text, "hunter") {
			rendersSoundly(t, &plan.Content{Sources: []plan.Source{one("v", "")}, Templates: []plan.Template{{Field: "t", Key: "t", Text: text}}}, "SECRET")
		}
	})
}
