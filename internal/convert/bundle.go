package convert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "cistern.dev/cistern/api/v1"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/preview"
)

// bundle converts an object that writes a Secret.
func (j *job) bundle(entry *preview.Entry, wanted plan.Plan) {
	if wanted.Secret == nil {
		j.refuse("spec.target.creationPolicy", keep, "a bundle always delivers")
		return
	}
	spec := &j.newBundle(entry, entry.Object.Name).Spec
	spec.Template, spec.TemplateOnly = map[string]string{}, wanted.Content.OnlyTemplates
	spec.Secret = j.target(entry, wanted.Secret)
	for _, source := range wanted.Content.Sources {
		switch {
		case source.Lookup != nil:
			j.refuse(source.Field, keep, "a bundle's templates cannot look values up")
		case source.Compute == nil:
			delete(spec.Template, source.Key) // it wins over an earlier literal
			spec.Sources = append(spec.Sources, j.source(entry, source))
		case wanted.Refresh.Witness != nil:
			spec.Sources = append(spec.Sources, j.sealed(entry, source))
		default:
			literal, _ := source.Compute() // it is written in the object
			spec.Template[source.Key] = strings.ReplaceAll(literal.Text(), "{{", `{{ "{{" }}`)
		}
	}
	if len(spec.Sources) == 0 {
		j.refuse("spec", "write a plain Secret", "it reads from no store")
	}
	if wanted.Secret.KeepIfEmpty && !slices.ContainsFunc(spec.Sources, func(source v1.Source) bool { return source.Find == nil && !source.Optional }) {
		j.differs("spec.target.deletionPolicy", "", "when the store has none of its values, a bundle empties its Secret and does not retain it")
	}
	for _, template := range wanted.Content.Templates {
		j.template(entry, template, spec)
	}
	j.refreshing(entry)
}

func (j *job) sealed(entry *preview.Entry, source plan.Source) v1.Source {
	name := entry.Object.Namespace + "/" + entry.Object.Name
	if j.SealedStore == nil {
		j.refuse("spec.encryptedData", keep+", or name a store to move them to with --sealed-store", "its values are in the object, and a bundle reads from a store")
	} else {
		j.leavesToDo("spec.encryptedData", fmt.Sprintf("put them into %s %q as the JSON object %q", j.SealedStore.Kind, j.SealedStore.Name, name), "its values are not moved")
	}
	return v1.Source{Key: source.Key, Name: name, Property: source.Key, Store: j.SealedStore}
}

func (j *job) source(entry *preview.Entry, source plan.Source) v1.Source {
	converted := v1.Source{Key: source.Key, Property: source.Property, Version: source.Ref.Version, Optional: source.Optional, Decode: string(source.Decode)}
	name := source.Ref.Name
	if source.Find != nil {
		name = source.Find.Prefix
	}
	converted.Store, name = j.locate(entry, source.Field, source.Store, name, source.Find != nil)
	switch {
	case source.Find != nil:
		converted.Find = &v1.Find{Prefix: name, Tags: source.Find.Tags}
		if source.Find.Pattern != nil {
			converted.Find.Pattern = source.Find.Pattern.String()
		}
	case source.Extract:
		converted.Extract = name
	default:
		converted.Name = name
	}
	for _, step := range source.Rename {
		converted.Rename = append(converted.Rename, j.rename(step)...)
	}
	switch {
	case source.Ref.Metadata:
		j.refuse(source.Field+".metadataPolicy", keep, "a bundle cannot read tags")
	case source.Decode == plan.Base64IfValid:
		j.refuse(source.Field+".decodingStrategy", "say Base64 or None, whichever the value needs", "a bundle decodes nothing on a guess")
	}
	if source.RefuseNUL {
		j.differs(source.Field+".nullBytePolicy", "", "a bundle delivers zero bytes too")
	}
	if source.Optional && source.NeedsProperty && source.Property != "" {
		j.differs(source.Field+".property", "", "the source is optional, so a missing property now leaves the key out, as a missing value does")
	}
	if source.Permit != nil {
		j.leavesToDo("spec.AWSAccountID", "narrow the ClusterStore's allow", "the namespace's tag is no longer demanded of secrets")
	}
	return converted
}

func (j *job) rename(step plan.Rename) (steps []v1.Rename) {
	switch {
	case step.From != nil:
		return []v1.Rename{{From: step.From.String(), To: step.To}}
	case step.Escape == plan.Underscore:
		return []v1.Rename{{From: `[^-._\pL\pN]`, To: "_"}}
	case step.Escape == plan.CodePoint:
		const usual = "/+=@: "
		for _, c := range usual {
			steps = append(steps, v1.Rename{From: regexp.QuoteMeta(string(c)), To: fmt.Sprintf("_U%04x_", c)})
		}
		j.differs(step.Field, "add a rename for any other that a name has", "only the characters %q are converted", usual)
		return steps
	}
	j.refuse(step.Field, keep, "a bundle renames only by regular expression")
	return nil
}

func (j *job) template(entry *preview.Entry, template plan.Template, spec *v1.SecretBundleSpec) {
	text := template.Text
	if key, stands := preview.StandsInFor(text); stands && !template.Private {
		var known bool
		var err error
		if text, known, err = key.Content(entry.Facts); !known {
			j.refusal = cmp.Or(j.refusal, plan.AsProblem(plan.At(template.Field, err)), preview.UnknownTemplate(plan.Plan{Content: &plan.Content{Templates: []plan.Template{template}}}))
		}
		j.differs(template.Field, "", "the template is copied out of ConfigMap %q, and no longer follows it", key.Name)
	}
	switch {
	case template.Private:
		j.refuse(template.Field, keep, "the template is in a Secret, and a bundle would show it")
	case template.Key == "":
		j.refuse(template.Field, "write a template for each key in target.template.data", "a bundle's template gives one key, not a map of them")
	case template.Decode != "":
		j.refuse(template.Field, "decode within the template, with b64dec", "a bundle does not decode what a template gives")
	case template.Target == plan.ToData:
		spec.Template[template.Key] = text
	case strings.Contains(text, "{{"):
		j.refuse(template.Field, keep, "a bundle's labels and annotations are no templates")
	case template.Target == plan.ToLabels:
		spec.Secret.Labels = with(spec.Secret.Labels, template.Key, text)
	default:
		spec.Secret.Annotations = with(spec.Secret.Annotations, template.Key, text)
	}
	if salted := regexp.MustCompile(`\b(bcrypt|htpasswd|encryptAES)\b`).FindString(text); salted != "" {
		j.differs(template.Field, "", "%s salts with the object's UID, so the bundle gives other bytes that mean the same", salted)
	}
}

func with(entries map[string]string, key, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[key] = value
	return entries
}

func (j *job) target(entry *preview.Entry, secret *plan.Secret) v1.SecretTarget {
	target := v1.SecretTarget{Type: secret.Type, Labels: ownMetadata(secret.Labels), Annotations: ownMetadata(secret.Annotations), Immutable: secret.Immutable}
	if secret.Name != entry.Object.Name {
		target.Name = secret.Name
	}
	switch {
	case secret.Claim.Merge || secret.Annotations["sealedsecrets.bitnami.com/patch"] == "true":
		target.Ownership = v1.Merge
	case !secret.Claim.Own:
		target.Ownership = v1.Orphan
	}
	if secret.Claim.MustExist {
		j.differs(secret.Field+".creationPolicy", "", "a bundle that merges creates the Secret if there is none")
	}
	if secret.DeleteIfEmpty {
		j.differs(secret.Field+".deletionPolicy", "", "a bundle whose values are all gone leaves an empty Secret, and does not delete it")
	}
	if len(secret.Finalizers) > 0 {
		j.differs(secret.Field+".template.metadata.finalizers", "", "a bundle gives its Secret no finalizers")
	}
	return target
}

// refreshing names the ways to refresh that a store's one interval cannot stand for.
func (j *job) refreshing(entry *preview.Entry) {
	var spec struct{ SyncWindows json.RawMessage }
	if json.Unmarshal(entry.Object.Spec, &spec) == nil && spec.SyncWindows != nil {
		j.differs("spec.syncWindows", keep+", if that matters", "a bundle follows its store at all hours")
	}
}
