package rollout

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cistern.dev/cistern/internal/kube"
	"cistern.dev/cistern/internal/plan"
)

const (
	// KeySecret is the Secret, in the controller's namespace, that keys all fingerprints.
	KeySecret = "cistern-restart-key"
	keyField  = "key"
	keySize   = 32
)

// A fingerprint tells whether content has changed, and nothing else. A count of
// changes could not: it does not outlive a deleted Secret, and a volume has no
// place to keep the content that it was counted at.
type fingerprint struct {
	// Epoch differs for another object of the same name, and for another key.
	// Only fingerprints of one epoch can be compared.
	Epoch string `json:"epoch"`
	MAC   string `json:"mac"`
}

func (f fingerprint) differs(other fingerprint) bool {
	return f.Epoch == other.Epoch && f.MAC != other.MAC
}

type key []byte

func (k key) sum(size int, parts ...string) string {
	mac := hmac.New(sha256.New, k)
	_, _ = fmt.Fprintf(mac, "%q", parts)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:size])
}

func (k key) fingerprint(output Output) fingerprint {
	uid := string(output.UID)
	return fingerprint{Epoch: k.sum(6, "epoch", uid), MAC: k.sum(15, "content", uid, string(output.Digest[:]))}
}

func (k key) cause(output Output) cause {
	var origins []string
	for _, origin := range output.Origins {
		origins = append(origins, k.sum(6, "origin", origin))
	}
	return cause{[]string{output.Source}, []string{k.sum(6, "source", string(output.UID))}}.with(cause{Origins: origins})
}

// A keeper reads the key, or makes it, when the first workload needs it.
type keeper struct {
	secrets kube.Resource[*corev1.Secret]
	name    kube.Name

	mu  sync.Mutex
	key key
}

func (k *keeper) get(ctx context.Context) (key, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.key != nil {
		return k.key, nil
	}
	found, err := k.secrets.Get(ctx, k.name)
	if apierrors.IsNotFound(err) {
		fresh := make([]byte, keySize)
		_, _ = rand.Read(fresh) // it never fails
		found, err = k.secrets.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: k.name.Namespace, Name: k.name.Name},
			Immutable:  new(true), Data: map[string][]byte{keyField: fresh},
		})
	}
	if apierrors.IsNotFound(err) { // of the namespace, so not a race that the next try wins
		return nil, plan.Problemf(plan.APIError, "", "%v", err).Curef("set the controller's POD_NAMESPACE to a namespace that exists")
	} else if err != nil {
		return nil, err
	}
	if len(found.Data[keyField]) < keySize {
		return nil, plan.Problemf(plan.APIError, "", "the Secret %s holds no key of %d bytes", k.name, keySize).Curef("delete it, and Cistern makes another")
	}
	k.key = found.Data[keyField]
	return k.key, nil
}
