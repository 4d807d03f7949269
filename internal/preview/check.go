package preview

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"cistern.dev/cistern/internal/access"
	"cistern.dev/cistern/internal/inquiry"
	"cistern.dev/cistern/internal/manifest"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/render"
	"cistern.dev/cistern/internal/secret"
	"cistern.dev/cistern/internal/spell"
)

// A checker finds what the controller would refuse, as far as that shows without a value.
type checker struct {
	files    *Files
	findings []manifest.Finding
	stores   []inquiry.Ref
	// first holds who has each object's name, and each Secret, in each folder.
	first map[string]*Entry
}

// Check returns all findings, in order of place.
func (f *Files) Check() []manifest.Finding {
	c := &checker{files: f, findings: slices.Concat(f.Findings, f.Unquoted), first: map[string]*Entry{}}
	for _, stores := range []bool{true, false} {
		for _, entry := range f.Entries {
			if entry.Kind.IsStore() == stores {
				c.check(entry)
			}
		}
	}
	slices.SortStableFunc(c.findings, manifest.Finding.Compare)
	return c.findings
}

// note takes for a warning what the cluster may have and the files lack.
func (c *checker) note(entry *Entry, problem *plan.Problem, warning bool) {
	if problem != nil && (problem.Reason != plan.NotAllowed || !entry.Unplaced) {
		c.findings = append(c.findings, entry.Finding(problem, warning || problem.Reason == plan.MissingReference))
	}
}

func (c *checker) check(entry *Entry) {
	repeated := c.claim(entry, entry.Ref().String(), "metadata.name", "is the same object")
	snapshot := &Snapshot{}
	wanted, err := snapshot.Plan(entry)
	c.note(entry, Refusal(err), false)
	if entry.Kind.IsStore() {
		c.stores = append(c.stores, entry.Ref())
	}
	for _, unknown := range snapshot.Unknown {
		c.note(entry, c.misspelt(unknown), true)
	}
	switch {
	case err != nil && entry.Kind.IsStore():
		c.files.forget(entry)
	case wanted.Store != nil:
		if _, err := (access.Policy{}).Grant(wanted.Store, "", nil); err != nil {
			c.findings = append(c.findings, entry.Finding(plan.AsProblem(plan.At("spec", err)), true))
		}
	case wanted.Copies != nil:
		c.checkCopies(entry, wanted.Copies)
	case wanted.Content != nil:
		c.checkContent(entry, wanted, snapshot)
	}
	if target := wanted.Secret; target != nil && !target.Claim.Merge && !repeated {
		c.claim(entry, "Secret "+entry.Object.Namespace+"/"+target.Name, target.Field, fmt.Sprintf("writes the Secret %q too", target.Name))
	}
}

// claim reports whether another object of the folder was first.
func (c *checker) claim(entry *Entry, what, field, clash string) bool {
	what = filepath.Dir(entry.Document.File) + " " + what
	other := c.first[what]
	if other == nil {
		c.first[what] = entry
		return false
	}
	c.note(entry, plan.Problemf(plan.SecretConflict, field, "%s at %s:%d %s", other.Title(), other.Document.File, other.Document.Root.Line, clash).
		Curef("rename one, unless they are for different clusters"), true)
	return true
}

// misspelt returns nil for a store that is like none in the files: it may be elsewhere.
func (c *checker) misspelt(unknown inquiry.Ref) *plan.Problem {
	problem := plan.Problemf(plan.MissingReference, "spec", "the files have no %s %q", unknown.Kind, unknown.Name)
	var names []string
	for _, known := range c.stores {
		switch {
		case known == unknown:
			return nil
		case known.Name == unknown.Name && known.Kind == "Cluster"+unknown.Kind:
			problem.Cure = "did you mean the kind " + known.Kind + "?"
		case known.Kind == unknown.Kind && known.Namespace == unknown.Namespace:
			names = append(names, known.Name)
		}
	}
	if problem.Cure = cmp.Or(problem.Cure, spell.Hint(unknown.Name, names)); problem.Cure == "" {
		return nil
	}
	return problem
}

// Copy returns the object that a plan's Copies ask for in a namespace.
func (e *Entry) Copy(kinds []*Kind, copies *plan.Copies, namespace string) *Entry {
	object := *e.Object
	object.Kind, object.Namespace, object.Name, object.Spec = copies.Kind, namespace, copies.Name, copies.Spec
	object.Labels, object.Annotations = copies.Labels, copies.Annotations
	kind := kinds[slices.IndexFunc(kinds, func(kind *Kind) bool { return kind.Name == copies.Kind })]
	return &Entry{Kind: kind, Object: &object, Facts: e.Facts}
}

// InCopies moves a Problem of a Copy to where the copied spec is written.
func InCopies(problem *plan.Problem) *plan.Problem {
	moved := *problem
	moved.Field = "spec.externalSecretSpec" + strings.TrimPrefix(problem.Field, "spec")
	return &moved
}

func (c *checker) checkCopies(entry *Entry, copies *plan.Copies) {
	if wanted, err := new(Snapshot).Plan(entry.Copy(c.files.kinds, copies, "default")); err == nil {
		errors, warnings := Rehearse(wanted)
		for i, problem := range slices.Concat(errors, warnings) {
			c.note(entry, InCopies(problem), i >= len(errors))
		}
	}
}

func (c *checker) checkContent(entry *Entry, wanted plan.Plan, snapshot *Snapshot) {
	errors, warnings := Rehearse(wanted)
	for i, problem := range slices.Concat(errors, warnings) {
		c.note(entry, problem, i >= len(errors))
	}
	for _, source := range wanted.Content.Sources {
		if source.Store == nil || source.Store.Tenant || source.Lookup != nil {
			continue
		}
		grant, err := snapshot.Grant(source.Store, entry.Object.Namespace)
		if err == nil && source.Find != nil {
			err = grant.CheckAny()
		} else if err == nil {
			err = grant.Check(source.Ref.Name)
		}
		c.note(entry, plan.AsProblem(plan.At(source.Field, err)), false)
	}
}

// Grant applies a store's own rules, and none of the operator's.
func (s *Snapshot) Grant(from *plan.Store, namespace string) (*access.Grant, error) {
	trusted := *from
	trusted.Tenant = false
	return access.Policy{}.Grant(&trusted, namespace, func(selector labels.Selector) (bool, error) { return s.NamespaceMatches(namespace, selector) })
}

// Rehearse compiles a plan's templates. Where it spells all its keys out, they are
// run too, on values that are made up.
func Rehearse(wanted plan.Plan) (errors, warnings []*plan.Problem) {
	content := wanted.Content
	fails := func(err error) bool {
		if err != nil {
			errors = append(errors, plan.AsProblem(err))
		}
		return err != nil
	}
	madeUp := secret.New("x")
	var sources []plan.Source
	keys, closed := map[string]secret.Value{}, true
	for _, source := range content.Sources {
		fails(render.Check(&plan.Content{Sources: []plan.Source{source}}))
		if closed = closed && source.Key != ""; source.Key != "" {
			made := plan.Source{Field: source.Field, Key: source.Key, Compute: func() (secret.Value, error) { return madeUp, nil }}
			_, err := render.Render(&plan.Content{Sources: []plan.Source{made}, OnlyTemplates: content.OnlyTemplates}, nil)
			sources, keys[source.Key] = append(sources, made), madeUp
			fails(err)
		}
	}
	names := slices.Collect(maps.Keys(keys))
	if content.OnlyTemplates {
		clear(keys)
	}
	for _, template := range content.Templates {
		empty := plan.Template{Field: template.Field, Key: cmp.Or(template.Key, "key"), Target: template.Target}
		_, illegal := render.Render(&plan.Content{Templates: []plan.Template{empty}}, nil)
		keys[template.Key] = madeUp
		one := &plan.Content{Templates: []plan.Template{template}, OnlyTemplates: true}
		if fails(illegal) || fails(render.Check(one)) || !closed {
			continue
		}
		one.Sources = sources
		if _, err := render.Render(one, nil); err != nil && render.MissingKey(plan.AsProblem(err)) != "" {
			// Without a near name, the key may be one within a value.
			problem := plan.AsProblem(err)
			if hint := spell.Hint(render.MissingKey(problem), names); hint != "" {
				fails(problem.Curef("%s", hint))
			} else {
				warnings = append(warnings, problem.Curef("add a source for it, unless it is within a value"))
			}
		}
	}
	if wanted.Volume != nil && closed && errors == nil {
		_, err := wanted.Volume.Lay(plan.Files{Data: keys}, nil)
		fails(err)
	}
	return errors, warnings
}
