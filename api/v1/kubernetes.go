package v1

// Kubernetes is not built yet.
type Kubernetes struct{}
