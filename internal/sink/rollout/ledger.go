package rollout

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
)

const (
	// patience is how many delays a restart waits for content that keeps changing.
	patience = 6
	// maxOrigins bounds a cause.
	maxOrigins = 256
)

// A ledger is all that is known about one workload's restarts. It is kept on the
// workload, outside the pod template, so one conditional write both starts a
// rollout and records it, and any replica can go on from it.
type ledger struct {
	// Seen holds the last content of each source, by "Kind/name".
	Seen map[string]fingerprint `json:"seen,omitempty"`
	// Due is set from a change until the rollout for it starts.
	Due *due `json:"due,omitempty"`
	// Rolling is set from then until the rollout is complete.
	Rolling *rolling `json:"rolling,omitempty"`
}

// A cause is what a restart is for.
type cause struct {
	Sources []string `json:"for"`
	// Origins are keyed tags of the names that the sources read in their stores.
	// Restarts that have one in common may be for the same value.
	Origins []string `json:"origins"`
}

type due struct {
	cause
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

type rolling struct {
	cause
	// Since is zero once the rollout is no longer waited for, which frees its place.
	Since time.Time `json:"since,omitzero"`
	// Failed lasts until the workload is ready, through further restarts too.
	Failed bool `json:"failed,omitempty"`
}

// readLedger takes a ledger that it cannot read, or write again, for an empty one.
func readLedger(w *workload) (l ledger) {
	if json.Unmarshal([]byte(w.Annotations[LedgerAnnotation]), &l) != nil {
		return ledger{}
	}
	if _, err := json.Marshal(l); err != nil { // a time's zone can be out of range
		return ledger{}
	}
	return l
}

// text is nil for an empty ledger.
func (l ledger) text() *string {
	if len(l.Seen) == 0 && l.Due == nil && l.Rolling == nil {
		return nil
	}
	encoded, _ := json.Marshal(l) // plain data
	return new(string(encoded))
}

func (c cause) with(other cause) cause {
	// The lowest are kept, so that two long lists of the same things still meet.
	origins := union(c.Origins, other.Origins)
	return cause{union(c.Sources, other.Sources), origins[:min(len(origins), maxOrigins)]}
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// seeing returns the ledger with a source's content noted.
func (l ledger) seeing(source string, content fingerprint) ledger {
	seen := map[string]fingerprint{}
	maps.Copy(seen, l.Seen)
	seen[source], l.Seen = content, seen
	return l
}

// owing returns the ledger with a restart due.
func (l ledger) owing(why cause, now time.Time) ledger {
	next := due{cause: why, First: now.UTC(), Last: now.UTC()}
	if l.Due != nil {
		next.cause, next.First = l.Due.with(why), l.Due.First
	}
	l.Due = &next
	return l
}

// without returns the ledger of a workload that no longer follows a source.
func (l ledger) without(source string) ledger {
	l.Seen = maps.Clone(l.Seen)
	delete(l.Seen, source)
	if l.Due != nil && slices.Equal(l.Due.Sources, []string{source}) {
		l.Due = nil
	} else if l.Due != nil {
		left := *l.Due
		left.Sources = slices.DeleteFunc(slices.Clone(left.Sources), func(other string) bool { return other == source })
		l.Due = &left
	}
	return l
}

// starting returns the ledger with its due restart under way.
func (l ledger) starting(now time.Time) ledger {
	next := rolling{cause: l.Due.cause, Since: now.UTC()}
	if l.Rolling != nil {
		next.cause, next.Failed = l.Rolling.with(next.cause), l.Rolling.Failed
	}
	l.Due, l.Rolling = nil, &next
	return l
}

func (l ledger) failed() bool     { return l.Rolling != nil && l.Rolling.Failed }
func (l ledger) inProgress() bool { return l.Rolling != nil && !l.Rolling.Since.IsZero() }

// overdue also holds for a start that lies that far ahead: whoever may edit a
// workload could otherwise keep its place from all others for good.
func (r *rolling) overdue(now time.Time, timeout time.Duration) bool {
	return now.Sub(r.Since).Abs() >= timeout
}

// settled reports whether the changes have paused, or have gone on for too long.
func (d *due) settled(now time.Time, delay time.Duration) bool {
	return now.Sub(d.Last) >= delay || now.Sub(d.First) >= patience*delay
}
