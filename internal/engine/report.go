package engine

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/kube"
	"cistern.dev/cistern/internal/plan"
)

// longestCause keeps a message within what a condition and an Event may hold.
const longestCause = 700

func shortened(problem *plan.Problem) *plan.Problem {
	if problem == nil || len(problem.Cause) <= longestCause {
		return problem
	}
	short := *problem
	short.Cause = strings.ToValidUTF8(problem.Cause[:longestCause], "") + "…"
	return &short
}

// A lateReport is what a pass would have reported, had no others been waiting.
type lateReport struct {
	objects *mirror
	object  *frontend.Object
	outcome plan.Outcome
}

func (c *consumer) putOff(objects *mirror, object *frontend.Object, outcome plan.Outcome) {
	c.late = &lateReport{objects, object, outcome}
	c.engine.queue.Add(task{c, true})
}

func (c *consumer) reportLate(ctx context.Context) error {
	late := c.late
	if late == nil {
		return nil
	}
	c.late = nil
	defer c.pronounce(late.object, nil)
	return c.report(ctx, late.objects, late.object, late.outcome)
}

// report writes the status once, and only if it differs.
func (c *consumer) report(ctx context.Context, objects *mirror, object *frontend.Object, outcome plan.Outcome) error {
	outcome.Problem, outcome.Delivered = shortened(outcome.Problem), c.untold && outcome.Secret != ""
	report := c.kind.Report(object, outcome)
	if report.Status == nil || !c.owned() {
		c.untold = false
		return nil
	}
	_, err := objects.Write(c.name, func() (*frontend.Object, error) {
		return objects.Resource().Change(ctx, object, []kube.Change{kube.Set("/status", report.Status)}, "status")
	})
	if err != nil {
		return err
	}
	c.untold = false
	if report.Replan {
		c.wake()
	}
	// A store's outage is logged once, by fetch.
	if problem := outcome.Problem; problem != nil && problem.Reason != plan.StoreUnavailable && problem.Reason != plan.StoreThrottled && problem.Reason != plan.Stale {
		c.engine.Log.Info("not ready", "object", c.id(), "reason", problem.Reason, "message", problem.Error())
	}
	if report.Event != nil {
		c.record(ctx, object, *report.Event, metav1.NewTime(outcome.Now))
	}
	return nil
}

// record does not try twice: the status says the same.
func (c *consumer) record(ctx context.Context, object *frontend.Object, event frontend.Event, at metav1.Time) {
	about := corev1.ObjectReference{APIVersion: object.APIVersion, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name, UID: object.UID}
	kind := corev1.EventTypeNormal
	if event.Warning {
		kind = corev1.EventTypeWarning
	}
	if err := c.engine.Client.Record(ctx, about, kind, event.Reason, event.Message, at); err != nil {
		c.engine.Log.Debug("cannot record an Event", "object", c.id(), "error", err)
	}
}
