package bench

import (
	"fmt"
	"testing"
	"time"

	"cistern.dev/cistern/test/rig"
	"cistern.dev/cistern/test/simulator/secretsmanager"
)

// A meter reports what a controller has cost in one phase after another.
type meter struct {
	fanout
	b          *testing.B
	aws        *secretsmanager.Simulator
	controller *rig.Process
	totals     map[string]float64
}

// start measures a cold start and an idle interval.
func (f fanout) start(b *testing.B) *meter {
	m, stored := &meter{fanout: f, b: b, aws: f.AWS()}, map[string]bool{}
	for _, bundle := range f.bundles {
		for _, source := range bundle.Spec.Sources {
			if !stored[source.Name] {
				stored[source.Name] = true
				m.aws.Put(source.Name, "first")
			}
		}
	}
	start := time.Now()
	m.controller = f.Launch(f.Cluster.Config)
	f.AwaitSecrets(len(f.bundles), "k9", "first")
	b.ReportMetric(time.Since(start).Seconds(), "cold-s")
	m.end("cold")

	time.Sleep(interval)
	m.end("idle")
	return m
}

// awaitEmptyQueue returns when the last status is being written.
func (m *meter) awaitEmptyQueue() {
	for m.controller.Metric("cistern_queue_depth") > 0 {
		time.Sleep(100 * time.Millisecond)
	}
}

// end reports on a phase, unless it has no name.
func (m *meter) end(phase string) {
	time.Sleep(time.Second) // for the requests under way
	totals := map[string]float64{
		"cpu-s": m.controller.CPUSeconds(), "calls": float64(m.aws.Calls()),
		"passes": m.controller.Metric("cistern_reconciles_total", `kind="SecretBundle"`),
	}
	for unit, total := range totals {
		if phase != "" {
			m.b.ReportMetric(total-m.totals[unit], phase+"-"+unit)
		}
	}
	m.totals = totals
}

// rotate changes a value that so many bundles have under key.
func (m *meter) rotate(phase, name, key string, readers int) {
	var noticed time.Time
	start := time.Now()
	m.aws.Put(name, "second")
	m.FollowSecrets(readers, key, "second", func(holding int) {
		if holding == 1 {
			noticed = time.Now()
		}
	})
	m.b.ReportMetric(noticed.Sub(start).Seconds(), phase+"-first-s")
	m.b.ReportMetric(time.Since(noticed).Seconds(), phase+"-rest-s")
	m.awaitEmptyQueue()
	m.b.ReportMetric(time.Since(noticed).Seconds(), phase+"-statuses-s")
	m.end(phase)
}

// rotateForAFew shows whether a rotation's cost follows its readers or the cluster's size.
func (m *meter) rotateForAFew() {
	const readers = 100
	m.aws.Put("few", "first")
	m.Many(readers, func(i int) error {
		return m.TryApply(m.bundles[i].Namespace, fmt.Sprintf(`{apiVersion: cistern.dev/v1, kind: SecretBundle, metadata: {name: few-%d},
spec: {store: {kind: ClusterStore, name: aws}, sources: [{key: few, name: few}]}}`, i))
	})
	m.AwaitSecrets(readers, "few", "first")
	m.end("")
	m.rotate("few", "few", "few", readers)
}
