package bundle

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "cistern.dev/cistern/api/v1"
	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/plan"
)

const stretched = "Stretched"

func reportBundle(object *frontend.Object, outcome plan.Outcome) frontend.Report {
	status := frontend.UpdateStatus(object, func(status *v1.SecretBundleStatus) {
		status.ObservedGeneration = object.Generation
		if outcome.Secret == "" {
			setReady(&status.Conditions, object, outcome, "Mountable", "pods can mount the keys as a volume")
		} else {
			setReady(&status.Conditions, object, outcome, "Delivered", fmt.Sprintf("the keys are in Secret %q", outcome.Secret))
		}
		setRestarted(&status.Conditions, object, outcome)
		if outcome.Revision == 0 {
			return
		}
		if outcome.Revision != status.Revision {
			status.DeliveredAt = new(metav1.NewTime(outcome.Now))
		}
		status.Keys, status.Revision = new(int32(outcome.Keys)), outcome.Revision
	})
	return frontend.Report{Status: status, Event: frontend.Warning(outcome.Problem)}
}

func reportStore(object *frontend.Object, outcome plan.Outcome) frontend.Report {
	status := frontend.UpdateStatus(object, func(status *v1.StoreStatus) {
		status.ObservedGeneration = object.Generation
		setReady(&status.Conditions, object, outcome, "Usable", "no fault is known")
		if !outcome.Stretched {
			meta.RemoveStatusCondition(&status.Conditions, stretched)
			return
		}
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: stretched, Status: metav1.ConditionTrue, Reason: "OverBudget",
			Message:            "reading every value takes longer than spec.refreshInterval; lengthen it, or raise spec.requestsPerSecond",
			ObservedGeneration: object.Generation, LastTransitionTime: metav1.NewTime(outcome.Now),
		})
	})
	return frontend.Report{Status: status, Event: frontend.Warning(outcome.Problem)}
}

// setReady uses reason and message if the outcome has no problem.
func setReady(conditions *[]metav1.Condition, object *frontend.Object, outcome plan.Outcome, reason, message string) {
	ready := metav1.Condition{
		Type: v1.Ready, Status: metav1.ConditionTrue, Reason: reason, Message: message,
		ObservedGeneration: object.Generation, LastTransitionTime: metav1.NewTime(outcome.Now),
	}
	if problem := outcome.Problem; problem != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, string(problem.Reason), problem.Error()
	}
	meta.SetStatusCondition(conditions, ready)
}

func isReady(conditions []metav1.Condition, object *frontend.Object) bool {
	ready := meta.FindStatusCondition(conditions, v1.Ready)
	return ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == object.Generation
}
