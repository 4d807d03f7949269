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
	restarted := frontend.Condition(object, outcome, v1.Restarted, "UpToDate", "no workload waits for a restart")
	meta.SetStatusCondition(conditions, frontend.Unless(outcome.Restarts.Pending, restarted))
}
