package secretsmanager

import "testing"

// Serve starts a new Simulator for the length of a test, and points the SDK at it.
func Serve(t testing.TB) *Simulator {
	s := New()
	url, stop := s.Start()
	t.Cleanup(stop)
	Use(t, url)
	return s
}

// Use sets the Environment of url for the length of a test.
func Use(t testing.TB, url string) {
	for name, value := range Environment(url) {
		t.Setenv(name, value)
	}
}
