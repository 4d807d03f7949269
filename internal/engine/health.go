package engine

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"cistern.dev/cistern/internal/fetch"
	"cistern.dev/cistern/internal/kube"
	"cistern.dev/cistern/internal/plan"
)

// One replica writes a store's status, but others may be the ones that read from
// it. So each tells the rest which stores it has trouble with.

// newsLimit keeps the news within an annotation.
const newsLimit = 100

var newsTopic = kube.Topic{Resource: "the other replicas' news"}

type troubles = map[string]fetch.Health

// News returns what other replicas should Hear. It is empty while all is well.
func (e *Engine) News() string {
	found := e.Fetcher.Troubles()
	if len(found) == 0 {
		return ""
	}
	for _, id := range slices.Sorted(maps.Keys(found))[min(len(found), newsLimit):] {
		delete(found, id)
	}
	encoded, _ := json.Marshal(found) // plain data
	return string(encoded)
}

// Hear takes the News of all other replicas, in a stable order.
func (e *Engine) Hear(news []string) {
	heard := troubles{}
	for _, text := range news {
		var told troubles
		_ = json.Unmarshal([]byte(text), &told) // another release's may say less to this one
		for id, health := range told {
			heard[id] = worse(heard[id], health)
		}
	}
	e.heard.Store(&heard)
	e.references.Changed(newsTopic)
}

func worse(a, b fetch.Health) fetch.Health {
	return fetch.Health{Fault: cmp.Or(a.Fault, b.Fault), Stretched: a.Stretched || b.Stretched}
}

func (c *consumer) checkHealth(declared *plan.Store, outcome *plan.Outcome) error {
	grant, err := c.engine.Policy.Grant(declared, "", nil)
	if err != nil {
		return err
	}
	own, err := c.reader.Health(grant)
	if err != nil {
		return err
	}
	id := declared.ID(c.name.Namespace)
	others, _ := kube.Observe(c.observer, newsTopic, func() (fetch.Health, error) {
		return (*cmp.Or(c.engine.heard.Load(), &troubles{}))[id], nil
	}, equal)
	health := worse(own, others)
	if outcome.Stretched = health.Stretched; health.Fault.Failure != 0 {
		return &health.Fault
	}
	return nil
}
