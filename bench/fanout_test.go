// Package bench measures the released binary on a real API server. docs/performance.md has the figures.
package bench

import (
	"fmt"
	"maps"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "cistern.dev/cistern/api/v1"
	"cistern.dev/cistern/test/rig"
)

const (
	teams      = 50
	valuesEach = 10
	interval   = 30 * time.Second
)

func TestMain(m *testing.M) { rig.Main(m) }

// A fanout is bundles in 50 namespaces, of ten values each.
type fanout struct {
	*rig.Rig
	bundles []*v1.SecretBundle
}

func newFanout(b *testing.B, n int, nameOf func(bundle, key int) string) fanout {
	f := fanout{Rig: rig.Bare(b)}
	f.Build()
	f.InstallCRDs()
	f.Apply("", fmt.Sprintf(`{apiVersion: cistern.dev/v1, kind: ClusterStore, metadata: {name: aws},
spec: {awsSecretsManager: {region: eu-west-1}, refreshInterval: %v, allow: [{namespaceSelector: {}, names: ["*"]}]}}`, interval))
	var namespaces []string
	for i := range teams {
		namespaces = append(namespaces, f.Namespace(fmt.Sprint("team", i)))
	}
	for i := range n {
		bundle := &v1.SecretBundle{ObjectMeta: metav1.ObjectMeta{Namespace: namespaces[i%teams], Name: fmt.Sprint("app-", i)}}
		bundle.Spec.Store = &v1.StoreRef{Kind: "ClusterStore", Name: "aws"}
		for k := range valuesEach {
			bundle.Spec.Sources = append(bundle.Spec.Sources, v1.Source{Key: fmt.Sprint("k", k), Name: nameOf(i, k)})
		}
		f.bundles = append(f.bundles, bundle)
	}
	f.Many(n, func(i int) error { return f.Client.Create(b.Context(), f.bundles[i].DeepCopy()) })
	return f
}

func sharedName(_, key int) string { return fmt.Sprint("shared/", key) }

func sizes(b *testing.B, run func(b *testing.B, n int)) {
	for _, n := range []int{1000, 10000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) { run(b, n) })
	}
}

// BenchmarkShared has every bundle read the same ten values, just after its floor.
func BenchmarkShared(b *testing.B) {
	sizes(b, func(b *testing.B, n int) {
		b.Run("floor", func(b *testing.B) { newFanout(b, n, sharedName).floor(b) })
		b.Run("controller", func(b *testing.B) {
			m := newFanout(b, n, sharedName).start(b)
			m.rotate("rotate", sharedName(0, 3), "k3", n)
			b.ReportMetric(m.controller.Megabytes("VmHWM"), "peak-MB")
			m.rotateForAFew()
		})
	})
}

// BenchmarkDistinct gives every bundle ten values of its own. Its floor is the store's budget.
func BenchmarkDistinct(b *testing.B) {
	name := func(bundle, key int) string { return fmt.Sprintf("app/%d/%d", bundle, key) }
	sizes(b, func(b *testing.B, n int) {
		m := newFanout(b, n, name).start(b)
		m.rotate("rotate", name(n/4, 3), "k3", 1)
		b.ReportMetric(m.controller.Megabytes("VmHWM"), "peak-MB")
	})
}

// floor is the least that a cold start can take: with no controller, one Secret and
// one status written for each bundle, 32 at a time, while the Secrets are watched.
func (f fanout) floor(b *testing.B) {
	data := map[string]string{}
	for k := range valuesEach {
		data[fmt.Sprint("k", k)] = "first"
	}
	status := client.RawPatch(types.MergePatchType, []byte(`{"status":{"observedGeneration":1}}`))
	var writes, feed errgroup.Group
	writes.SetLimit(32)
	start := time.Now()
	feed.Go(func() error {
		for _, bundle := range f.bundles {
			writes.Go(func() error {
				if err := f.Client.Create(b.Context(), &corev1.Secret{ObjectMeta: bundle.ObjectMeta, StringData: maps.Clone(data)}); err != nil {
					return err
				}
				return f.Client.Status().Patch(b.Context(), bundle, status)
			})
		}
		return writes.Wait()
	})
	f.AwaitSecrets(len(f.bundles), "k9", "first")
	rig.Check(b, feed.Wait())
	b.ReportMetric(time.Since(start).Seconds(), "cold-s")
}
