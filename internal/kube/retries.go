package kube

import (
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// retries paces the tries of a request that must succeed in the end.
func retries() *wait.Backoff {
	return &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 16, Cap: 10 * time.Second}
}
