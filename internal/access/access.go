// Package access decides who may read what, as which identity.
package access

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/store"
)

// A Policy is what the operator allows the stores that tenants write.
type Policy struct {
	// LendIdentity lets them use the controller's own identity.
	LendIdentity bool
	// Endpoints, if not empty, holds the only endpoints that they may choose.
	Endpoints []Endpoint
}

// A Grant is one namespace's leave to read from one store. fetch reads nothing
// without one, and only a Policy makes one.
type Grant struct {
	store    *plan.Store
	traits   store.Traits
	identity Identity
	policy   Policy

	namespace string
	patterns  []string
}

// Grant returns what a namespace may read from a store; matches says whether a
// selector selects that namespace. The empty namespace may read nothing, but can
// learn the store's health.
func (p Policy) Grant(from *plan.Store, namespace string, matches func(labels.Selector) (bool, error)) (*Grant, error) {
	grant := &Grant{store: from, traits: from.Config.Traits(), identity: identify(from), policy: p, namespace: namespace}
	if from.Tenant {
		if err := p.admit(from.Name, grant.traits); err != nil {
			return nil, err
		}
	}
	if namespace == "" {
		return grant, nil
	}
	for _, rule := range from.Allow {
		if !rule.Namespaces.Empty() {
			if selected, err := matches(rule.Namespaces); err != nil {
				return nil, err
			} else if !selected {
				continue
			}
		}
		for _, pattern := range rule.Names {
			grant.patterns = append(grant.patterns, strings.ReplaceAll(pattern, "{namespace}", namespace))
		}
	}
	return grant, nil
}

func (p Policy) admit(name string, traits store.Traits) error {
	if traits.Ambient && !p.LendIdentity {
		return plan.Problemf(plan.NotAllowed, "", "%s has no credentials of its own, and relies on the controller's identity", name).
			Curef("give it credentials, or start the controller with --lend-identity")
	}
	for _, endpoint := range traits.Endpoints {
		switch {
		case p.lists(endpoint):
		case traits.Ambient:
			return plan.Problemf(plan.NotAllowed, "", "%s would send the controller's identity to an endpoint of its own choice", name).
				Curef("give it credentials, or have the operator list the endpoint in --tenant-endpoints")
		case len(p.Endpoints) > 0:
			return plan.Problemf(plan.NotAllowed, "", "%s names an endpoint that the operator has not listed", name).
				Curef("choose another, or have it listed in --tenant-endpoints")
		case isLinkLocal(hostOf(endpoint)):
			return plan.Problemf(plan.NotAllowed, "", "%s names a link-local address", name).
				Curef("choose another endpoint, or have the operator list this one in --tenant-endpoints")
		}
	}
	return nil
}

// Store returns the store that the Grant is for.
func (g *Grant) Store() *plan.Store { return g.store }

// Traits returns that store's traits.
func (g *Grant) Traits() store.Traits { return g.traits }

// Identity returns who reads. Grants of one Identity may share values.
func (g *Grant) Identity() Identity { return g.identity }

// Permits reports whether the name may be read.
func (g *Grant) Permits(name string) bool {
	if slices.Contains(g.patterns, "*") {
		return true
	}
	// An address may end like an allowed name while it points anywhere.
	prefix := g.traits.AddressPrefix
	if !hasPrefixFold(name, prefix) {
		prefix = ""
	}
	return !mayLeaveFolder(name) && slices.ContainsFunc(g.patterns, func(pattern string) bool {
		return strings.HasPrefix(pattern, prefix) && match(pattern, name)
	})
}

// mayLeaveFolder reports whether some store could resolve a name to another.
func mayLeaveFolder(name string) bool {
	for segment := range strings.FieldsFuncSeq(strings.ToLower(name), func(r rune) bool { return r == '/' || r == '\\' }) {
		if segment == "." || segment == ".." || strings.Contains(segment, "%2e") || strings.Contains(segment, "%2f") {
			return true
		}
	}
	return false
}

func hasPrefixFold(s, prefix string) bool {
	s = strings.TrimLeft(s, " \t/")
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}

// match reports whether name fits a pattern in which * stands for anything.
func match(pattern, name string) bool {
	literal, rest, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, literal)
	if !wild {
		return ok && name == ""
	}
	for ok {
		if literal, rest, wild = strings.Cut(rest, "*"); !wild {
			return strings.HasSuffix(name, literal)
		}
		_, name, ok = strings.Cut(name, literal)
	}
	return false
}

// Check explains why a name may not be read, or returns nil.
func (g *Grant) Check(name string) error {
	if g.Permits(name) {
		return nil
	}
	return plan.Problemf(plan.NotAllowed, "", "%s does not allow the namespace %s to read %q", g.store.Name, g.namespace, name).
		Curef("add a rule for it to the store's spec.allow")
}

// CheckAny explains why nothing at all may be read, or returns nil.
func (g *Grant) CheckAny() error {
	if len(g.patterns) > 0 {
		return nil
	}
	return plan.Problemf(plan.NotAllowed, "", "%s does not allow the namespace %s to read anything", g.store.Name, g.namespace).
		Curef("add a rule for it to the store's spec.allow")
}
