package externalsecret

import (
	"fmt"

	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/store"
)

var (
	decodings   = map[string]plan.Decoding{"": "", "None": "", "Base64": plan.Base64, "Base64URL": plan.Base64URL, "Auto": plan.Base64IfValid}
	conversions = map[string]plan.Escape{"": plan.Underscore, "Default": plan.Underscore, "Unicode": plan.CodePoint}
	refusesNUL  = map[string]bool{"": false, "Ignore": false, "Fail": true}
	fetchesTags = map[string]bool{"": false, "None": false, "Fetch": true}
)

// sources puts data after dataFrom, over which it wins.
func (t *translation) sources() []plan.Source {
	count := len(t.spec.DataFrom) + len(t.spec.Data)
	if count == 0 {
		t.invalid(t.field, "there is nothing to read", "set data or dataFrom")
	}
	sources := make([]plan.Source, 0, count)
	for i, entry := range t.spec.DataFrom {
		sources = append(sources, t.many(fmt.Sprintf("%s.dataFrom[%d]", t.field, i), entry))
	}
	seen := make(map[string]bool, len(t.spec.Data))
	for i, entry := range t.spec.Data {
		field := fmt.Sprintf("%s.data[%d]", t.field, i)
		// Where a value may be missing, an earlier entry is its fallback.
		if seen[entry.SecretKey] && !t.toleratesMissing() {
			t.invalid(field+".secretKey", fmt.Sprintf("an earlier entry has the key %q too", entry.SecretKey), "choose another")
		}
		if entry.SecretKey == "" {
			t.invalid(field+".secretKey", "the key has no name", "give it one")
		}
		seen[entry.SecretKey] = true
		source := t.remote(field+".remoteRef", entry.RemoteRef)
		source.Key, source.Rename = entry.SecretKey, nil
		sources = append(sources, t.from(t.provider(entry.SourceRef, field), source))
	}
	return sources
}

func (t *translation) toleratesMissing() bool {
	return t.spec.Target.DeletionPolicy == "Delete" || t.spec.Target.DeletionPolicy == "Merge"
}

func (t *translation) many(field string, entry dataFrom) plan.Source {
	var source plan.Source
	switch provider := t.provider(entry.SourceRef, field); {
	case (entry.Extract == nil) == (entry.Find == nil):
		t.invalid(field, "it needs exactly one of extract and find", "set one, and put the other in an entry of its own")
		return source
	case entry.Extract != nil:
		source = t.remote(field+".extract", *entry.Extract)
		source.Extract = true
		return t.from(provider, t.rewritten(field, source, entry.Rewrite))
	default:
		source = t.handled(field+".find", entry.Find.handling)
		source.Find = &plan.Selection{Prefix: entry.Find.Path, Tags: entry.Find.Tags}
		if name := entry.Find.Name; name != nil {
			source.Find.Pattern = t.pattern(field+".find.name.regexp", name.Regexp)
		}
		return t.from(provider, t.rewritten(field, source, entry.Rewrite))
	}
}

func (t *translation) remote(field string, ref remoteRef) plan.Source {
	if ref.Key == "" {
		t.invalid(field+".key", "the value has no name", "name it")
	}
	source := t.handled(field, ref.handling)
	source.Ref = store.Ref{Name: ref.Key, Version: ref.Version}
	source.Ref.Metadata = choose(&t.faults, field+".metadataPolicy", ref.MetadataPolicy, fetchesTags)
	source.Property = ref.Property
	return source
}

func (t *translation) handled(field string, how handling) plan.Source {
	conversion := field + ".conversionStrategy"
	return plan.Source{
		Field:         field,
		Optional:      t.toleratesMissing(),
		NeedsProperty: true,
		DropUnnamed:   true,
		Decode:        choose(&t.faults, field+".decodingStrategy", how.DecodingStrategy, decodings),
		RefuseNUL:     choose(&t.faults, field+".nullBytePolicy", how.NullBytePolicy, refusesNUL),
		Rename:        []plan.Rename{{Field: conversion, Escape: choose(&t.faults, conversion, how.ConversionStrategy, conversions)}},
	}
}

// from gives a source its store, in that store's own terms.
func (t *translation) from(provider *provider, source plan.Source) plan.Source {
	if provider != nil {
		source.Store = provider.store
		if source.Ref.Metadata && !tagsHaveVersions(provider.store.Config) {
			source.Ref.Version = ""
		}
		if provider.adapt != nil {
			provider.adapt(&t.faults, &source)
		}
	}
	return source
}

// rewritten puts the rewrites, if there are any, in place of the conversion.
func (t *translation) rewritten(field string, source plan.Source, rewrites []rewrite) plan.Source {
	source.KeyCure = `add a rewrite, such as {regexp: {source: "[^-._a-zA-Z0-9]", target: "_"}}`
	if len(rewrites) > 0 {
		source.Rename = make([]plan.Rename, len(rewrites))
	}
	for i, written := range rewrites {
		step, set := plan.Rename{Field: fmt.Sprintf("%s.rewrite[%d]", field, i)}, 0
		if written.Regexp != nil {
			step.From, step.To = t.pattern(step.Field+".regexp.source", written.Regexp.Source), written.Regexp.Target
			set++
		}
		if written.Transform != nil {
			step.Template = written.Transform.Template
			set++
		}
		if written.Merge != nil {
			step.Merge = t.merge(step.Field+".merge", written.Merge)
			set++
		}
		if set != 1 {
			t.invalid(step.Field, "it needs exactly one of regexp, transform and merge", "give each an entry of its own")
		}
		source.Rename[i] = step
	}
	return source
}

func (t *translation) merge(field string, written *mergeRewrite) *plan.Merge {
	if written.Strategy == "JSON" && written.Into == "" {
		t.invalid(field+".into", "the strategy JSON needs a key for its result", "name one")
	}
	return &plan.Merge{
		Into:        choose(&t.faults, field+".strategy", written.Strategy, map[string]string{"": "", "Extract": "", "JSON": written.Into}),
		Last:        written.Priority,
		SkipMissing: choose(&t.faults, field+".priorityPolicy", written.PriorityPolicy, map[string]bool{"": false, "Strict": false, "IgnoreNotFound": true}),
		Overwrite:   choose(&t.faults, field+".conflictPolicy", written.ConflictPolicy, map[string]bool{"": false, "Error": false, "Ignore": true}),
	}
}
