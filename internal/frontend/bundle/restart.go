package bundle

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "cistern.dev/cistern/api/v1"
	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/plan"
)

func translateRestart(refs []v1.WorkloadRef) (workloads []plan.Workload) {
	for i, ref := range refs {
		workloads = append(workloads, plan.Workload{Field: fmt.Sprintf("spec.restart[%d]", i), Kind: ref.Kind, Name: ref.Name})
	}
	return workloads
}

func setRestarted(conditions *[]metav1.Condition, object *frontend.Object, outcome plan.Outcome) {
	if outcome.Restarts == nil {
		return
	}
	if !outcome.Restarts.Followed {
		meta.RemoveStatusCondition(conditions, v1.Restarted)
		return
	}
	restarted := metav1.Condition{
		Type: v1.Restarted, Status: metav1.ConditionTrue, Reason: "UpToDate", Message: "no workload waits for a restart",
		ObservedGeneration: object.Generation, LastTransitionTime: metav1.NewTime(outcome.Now),
	}
	if pending := outcome.Restarts.Pending; pending != nil {
		restarted.Status, restarted.Reason, restarted.Message = metav1.ConditionFalse, string(pending.Reason), pending.Error()
	}
	meta.SetStatusCondition(conditions, restarted)
}
