package frontend

import (
	"errors"
	"regexp"

	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/render/sandbox"
)

// maxStates bounds the work of matching each byte of each name in a store.
const maxStates = 10_000

// Patterns compiles the regular expressions of one object, and bounds their size:
// a few bytes such as a{1000} make a large program. The zero Patterns is ready.
type Patterns struct{ box *sandbox.Box }

// Compile fails with a Problem about field.
func (p *Patterns) Compile(field, text string) (*regexp.Regexp, error) {
	if p.box == nil {
		p.box = sandbox.New("")
	}
	switch pattern, err := p.box.Compile(text); {
	case errors.Is(err, sandbox.ErrLimit):
		return nil, plan.Problemf(plan.InvalidSpec, field, "the object's regular expressions together are too large").
			Curef("simplify them, or split the object")
	case err != nil:
		return nil, plan.Problemf(plan.InvalidSpec, field, "%v", err).Curef("write a regular expression in RE2 syntax")
	case pattern.States > maxStates:
		return nil, plan.Problemf(plan.InvalidSpec, field, "with its repeats written out, it has more than %d parts", maxStates).
			Curef("use + or * in place of large counts")
	default:
		return pattern.Regexp, nil
	}
}
