package fetch

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"cistern.dev/cistern/internal/store"
)

var (
	quotaLabels   = []string{"backend", "quota"}
	budgetDesc    = prometheus.NewDesc("cistern_store_budget_calls_per_second", "The rate that this replica allows itself at present.", quotaLabels, nil)
	ceilingDesc   = prometheus.NewDesc("cistern_store_budget_limit_calls_per_second", "This replica's share of the configured rate.", quotaLabels, nil)
	queuedDesc    = prometheus.NewDesc("cistern_store_queued_reads", "Reads that wait for the budget, or for the store to recover.", quotaLabels, nil)
	valuesDesc    = prometheus.NewDesc("cistern_store_values", "Values and listings in use.", quotaLabels, nil)
	failingDesc   = prometheus.NewDesc("cistern_store_failing", "Identities for which the store fails.", quotaLabels, nil)
	overdueDesc   = prometheus.NewDesc("cistern_store_overdue_seconds", "How far the most overdue value is past its refresh interval.", quotaLabels, nil)
	stretchedDesc = prometheus.NewDesc("cistern_store_stretched", "Identities whose rounds of reads take longer than their interval.", quotaLabels, nil)
)

type metrics struct {
	fetcher      *Fetcher
	calls        *prometheus.CounterVec
	hits, misses prometheus.Counter
}

func newMetrics(f *Fetcher) metrics {
	calls := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cistern_store_calls_total", Help: "Calls to stores.",
	}, []string{"backend", "operation", "result"})
	lookups := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "cistern_cache_lookups_total", Help: "Times that a consumer asked for a value or a listing, by whether it was in memory.",
	}, []string{"result"})
	m := metrics{f, calls, lookups.WithLabelValues("hit"), lookups.WithLabelValues("miss")}
	if f.config.Metrics != nil {
		f.config.Metrics.MustRegister(m, calls, lookups)
	}
	return m
}

func (m metrics) called(backend string, op operation, err error) {
	m.calls.WithLabelValues(backend, op.String(), store.FailureOf(err).String()).Inc()
}

func (metrics) Describe(descriptions chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{budgetDesc, ceilingDesc, queuedDesc, valuesDesc, failingDesc, overdueDesc, stretchedDesc} {
		descriptions <- desc
	}
}

func (m metrics) Collect(samples chan<- prometheus.Metric) {
	for _, sample := range m.sample() {
		samples <- sample
	}
}

func (m metrics) sample() (samples []prometheus.Metric) {
	m.fetcher.mu.Lock()
	defer m.fetcher.mu.Unlock()
	for _, q := range m.fetcher.quotas {
		gauges := map[*prometheus.Desc]float64{
			budgetDesc: q.budget.rate, ceilingDesc: q.budget.ceiling, queuedDesc: float64(q.queue.length),
			valuesDesc: 0, failingDesc: 0, overdueDesc: 0, stretchedDesc: 0,
		}
		for s := range q.sessions {
			gauges[valuesDesc] += float64(len(s.items))
			gauges[overdueDesc] = max(gauges[overdueDesc], s.overdue().Seconds())
			if s.health.published.Fault.Failure != 0 {
				gauges[failingDesc]++
			}
			if s.health.published.Stretched {
				gauges[stretchedDesc]++
			}
		}
		for desc, value := range gauges {
			// A name that is no valid label is a tenant's own loss.
			if sample, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, q.traits.Backend, q.name); err == nil {
				samples = append(samples, sample)
			}
		}
	}
	return samples
}

func (s *session) overdue() (most time.Duration) {
	for _, it := range s.items {
		if interval := it.interval(); interval > 0 && !it.watched && !it.readAt.IsZero() {
			most = max(most, time.Since(it.confirmedAt)-interval)
		}
	}
	return most
}
