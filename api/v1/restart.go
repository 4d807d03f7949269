package v1

// Restarted is the condition that says whether a bundle's workloads have been
// restarted for its content. A bundle that no workload follows has none.
const Restarted = "Restarted"

// A WorkloadRef names a workload of the bundle's namespace.
type WorkloadRef struct {
	// A Deployment, StatefulSet or DaemonSet, or an Argo Rollout.
	// +kubebuilder:validation:Enum=Deployment;StatefulSet;DaemonSet;Rollout
	Kind string `json:"kind"`
	// The workload's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`
}
