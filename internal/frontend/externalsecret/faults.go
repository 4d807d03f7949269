package externalsecret

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/plan"
)

// faults keeps the gravest fault of a translation, which goes on after one: an
// object with a typo may still turn out to be another controller's.
type faults struct {
	gravest  error
	patterns frontend.Patterns
}

type gravity int

const (
	sound gravity = iota
	wrong
	lacking
	undecided
	notOurs
)

func gravityOf(err error) gravity {
	switch {
	case err == nil:
		return sound
	case errors.Is(err, frontend.ErrNotOurs):
		return notOurs
	case errors.Is(err, plan.ErrPending):
		return undecided
	case plan.AsProblem(err).Reason == plan.Unsupported:
		return lacking
	}
	return wrong
}

// note takes an error that names its field, or nil.
func (f *faults) note(err error) {
	if gravityOf(err) > gravityOf(f.gravest) {
		f.gravest = err
	}
}

func (f *faults) invalid(field, cause, cure string) {
	f.note(&plan.Problem{Reason: plan.InvalidSpec, Field: field, Cause: cause, Cure: cure})
}

// unsupported refuses what the original serves and Cistern does not.
func (f *faults) unsupported(field, what string) {
	f.note(plan.Problemf(plan.Unsupported, field, "Cistern does not support %s", what).
		Curef("do without it, or leave this object to External Secrets Operator with --leave-unsupported"))
}

// verdict is what Plan fails with.
func (o Options) verdict(f faults) error {
	if o.LeaveUnsupported && gravityOf(f.gravest) == lacking {
		return frontend.ErrNotOurs
	}
	return f.gravest
}

func decode[T any](f *faults, field string, raw json.RawMessage) T {
	decoded, err := frontend.Decode[T](field, raw)
	f.note(err)
	return decoded
}

// choose returns what a field's word stands for. The word "" is the default. An
// unknown one may be a newer release's, and so is unsupported, not invalid.
func choose[T any](f *faults, field, word string, meanings map[string]T) T {
	meaning, ok := meanings[word]
	if ok {
		return meaning
	}
	known := slices.DeleteFunc(slices.Sorted(maps.Keys(meanings)), func(word string) bool { return word == "" })
	problem := plan.Problemf(plan.Unsupported, field, "Cistern does not support the value %q", word)
	if word == "" {
		problem = plan.Problemf(plan.InvalidSpec, field, "it is not set")
	}
	f.note(problem.Curef("use one of %s", strings.Join(known, ", ")))
	return meaning
}

// duration and bytes are read here and not by the decoder, which would name no
// field and leave the rest of the object unread.
func (f *faults) duration(field, text string) time.Duration {
	parsed, err := time.ParseDuration(text)
	if err != nil {
		f.invalid(field, fmt.Sprintf("%q is no duration", text), "write it in hours, minutes and seconds, such as 1h30m")
	}
	return parsed
}

func (f *faults) bytes(field, text string) []byte {
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		f.invalid(field, "it is not base64", "encode it")
	}
	return decoded
}

func (f *faults) pattern(field, text string) *regexp.Regexp {
	compiled, err := f.patterns.Compile(field, text)
	f.note(err)
	return compiled
}

func (f *faults) selector(field string, written *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		f.invalid(field, err.Error(), "correct the selector")
		return labels.Nothing()
	}
	return selector
}
