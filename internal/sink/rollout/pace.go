package rollout

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cistern.dev/cistern/internal/kube"
)

const (
	// pacerID is the work of pacing, which one replica owns so that the limit holds for all.
	pacerID = "restarts"
	// tick is how often the clock is looked at while any restart is unfinished.
	tick = 250 * time.Millisecond
	// refusalPause is the wait after the server has refused to change a workload.
	refusalPause = 10 * time.Second
)

// A pacer starts the rollouts that are due, and sees them to their end.
type pacer struct {
	*Sink
	refusals map[id]refusal
}

type refusal struct {
	at    time.Time
	cause string
}

func (s *Sink) pace(ctx context.Context) {
	for _, k := range s.kinds {
		_ = k.ready(ctx, "") // what is in progress must be known before more is started
	}
	p := pacer{s, map[id]refusal{}}
	for ctx.Err() == nil {
		var again <-chan time.Time
		if active := s.index.activeRecords(); len(active) == 0 {
			clear(p.refusals)
		} else {
			for _, r := range active {
				p.review(ctx, r)
			}
			p.startDue(ctx)
			again = time.After(tick)
		}
		select {
		case <-ctx.Done():
		case <-s.wake:
		case <-again:
		}
	}
}

// review ends a rollout that is complete, and marks one that has failed.
func (p pacer) review(ctx context.Context, r *record) {
	next := r.ledger
	if next.Rolling == nil && !r.resumes() {
		return
	}
	switch progress := r.workload.progress(r.kind.judge); {
	case progress == complete, r.resumes():
		next.Rolling = nil
		p.try(ctx, r, next, "")
	case next.inProgress() && (progress == givenUp || next.Rolling.overdue(time.Now(), p.Timeout)):
		next.Rolling = &rolling{cause: next.Rolling.cause, Failed: true}
		if p.try(ctx, r, next, "") {
			p.Log.Warn("restarts are halted", "message", r.halt().Error())
			p.record(ctx, r, corev1.EventTypeWarning, "RestartsHalted", r.halt().Error())
		}
	}
}

// startDue goes by who has waited longest. A workload that is rolling has its
// place, and one that has failed is not held up: the change may be its cure.
func (p pacer) startDue(ctx context.Context) {
	active, halted, free := p.index.activeRecords(), p.index.halts(), p.Limit
	for _, r := range active {
		if r.ledger.inProgress() {
			free--
		}
	}
	waiting := slices.DeleteFunc(active, func(r *record) bool { return r.ledger.Due == nil || !r.ledger.Due.settled(time.Now(), p.Delay) })
	slices.SortStableFunc(waiting, func(a, b *record) int { return a.ledger.Due.First.Compare(b.ledger.Due.First) })
	for _, r := range waiting {
		switch {
		case r.ledger.inProgress():
			p.start(ctx, r)
		case free > 0 && (r.ledger.failed() || halted.culprit(r.ledger.Due) == nil):
			if p.start(ctx, r) {
				free--
			}
		}
	}
}

func (p pacer) start(ctx context.Context, r *record) bool {
	last, _ := strconv.ParseUint(r.workload.Spec.Template.Metadata.Annotations.Revision, 10, 63) // none is zero
	if !p.try(ctx, r, r.ledger.starting(time.Now()), strconv.FormatUint(last+1, 10)) {
		return false
	}
	sources := strings.Join(r.ledger.Due.Sources, ", ")
	p.Log.Info("restarting", "workload", r.kind.name+"/"+r.name.String(), "for", sources)
	p.record(ctx, r, corev1.EventTypeNormal, "Restarted", "restarted for new content of "+sources)
	return true
}

// try reports whether the workload was written. One that has changed meanwhile
// wakes the pacer anyway.
func (p pacer) try(ctx context.Context, r *record, next ledger, revision string) bool {
	last := p.refusals[r.id]
	if p.Owns != nil && !p.Owns(pacerID) || time.Since(last.at) < refusalPause {
		return false
	}
	err := p.write(ctx, r, next, revision)
	if err == nil || kube.IsOutdated(err) || ctx.Err() != nil {
		delete(p.refusals, r.id)
		return err == nil
	}
	if p.refusals[r.id] = (refusal{time.Now(), err.Error()}); err.Error() != last.cause {
		p.Log.Warn("cannot restart a workload, and will try again", "error", err)
		p.record(ctx, r, corev1.EventTypeWarning, "RestartRefused", err.Error())
	}
	return false
}

// record does not try twice: the log says the same.
func (p pacer) record(ctx context.Context, r *record, kind, reason, message string) {
	about := corev1.ObjectReference{
		APIVersion: r.kind.version.String(), Kind: r.kind.name, Namespace: r.name.Namespace, Name: r.name.Name, UID: r.workload.UID,
	}
	if err := p.Client.Record(ctx, about, kind, reason, message, metav1.Now()); err != nil {
		p.Log.Debug("cannot record an Event", "error", err)
	}
}
