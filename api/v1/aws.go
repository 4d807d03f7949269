package v1

// AWS is not built yet.
type AWS struct{}
