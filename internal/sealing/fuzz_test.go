package sealing_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cistern.dev/cistern/internal/sealing"
	"cistern.dev/cistern/internal/sealing/sealingtest"
)

// A ciphertext opens to what was sealed, or not at all.
func FuzzCiphertext(f *testing.F) {
	key := sealingtest.NewKey(f, 0)
	ring, sealed := sealingtest.Ring(key), key.Seal("shop/db", "hunter2")
	for _, seed := range []string{sealed, sealed[:40], sealed[:len(sealed)-4], "", "AAAA", "//8=", "not base64"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		ciphertext, err := sealing.Parse(text)
		if err != nil {
			return
		}
		if value, err := ring.Opener(&metav1.ObjectMeta{Namespace: "shop", Name: "db"}).Open(ciphertext); err == nil && value.Text() != "hunter2" {
			t.Errorf("it opened to %q", value.Text())
		}
	})
}
