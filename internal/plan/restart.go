package plan

// A Workload of the object's namespace is restarted when the content changes.
type Workload struct {
	// Field is where the object names it.
	Field      string
	Kind, Name string
}

// Restarts says how far the workloads that follow some content have come.
type Restarts struct {
	// Followed is false if there are no such workloads, and none are asked for.
	Followed bool
	// Pending is nil once all of them have the content.
	Pending *Problem
}

// The reasons of pending Restarts, beside MissingReference, Unsupported and APIError.
const (
	Restarting       Reason = "Restarting"
	RestartsHalted   Reason = "RestartsHalted"
	RestartsDisabled Reason = "RestartsDisabled"
)
