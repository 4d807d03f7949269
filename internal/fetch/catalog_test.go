package fetch_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/store"
	"cistern.dev/cistern/test/simulator/secretsmanager"
)

var (
	teamA   = map[string]string{"team": "a"}
	teamB   = map[string]string{"team": "b"}
	ofTeamA = plan.Selection{Tags: teamA}
)

func (w *world) fillTagged(n int) []string {
	names := w.fill("item-", n)
	for _, name := range names {
		w.Tag(name, teamA)
	}
	return names
}

func (w *world) failLaterPages() {
	w.Inject(func(call secretsmanager.Call) (fault secretsmanager.Fault) {
		if call.NextToken != "" {
			fault = secretsmanager.InternalError
		}
		return fault
	})
}

func keys(r *reader) string { return fmt.Sprint(slices.Sorted(maps.Keys(r.now().values))) }

func TestSelectionsShareOneListing(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		for name, tags := range map[string]map[string]string{
			"shop/db-url": teamA, "shop/key": teamA, "shop/api-url": {"team": "a-ui"}, "shop/x-url": {"team": "b", "zone": "a"}, "blog/db-url": teamA,
		} {
			w.Put(name, "first")
			w.Tag(name, tags)
		}
		ruled := every(time.Minute)
		ruled.Allow[0].Names = []string{"{namespace}/*"}
		byAll := w.find(every(time.Minute), plan.Selection{Prefix: "shop/", Tags: teamA, Pattern: regexp.MustCompile("-url$")}, state{}, nil)
		byKey := w.find(every(time.Minute), plan.Selection{TagKeys: []string{"zone"}}, state{}, nil)
		byRule := w.find(ruled, ofTeamA, state{}, nil)
		pass(time.Second)
		want(t, "all filters together", keys(byAll), "[shop/db-url]")
		want(t, "a tag's key", keys(byKey), "[shop/x-url]")
		want(t, "within a rule", keys(byRule), "[shop/db-url shop/key]")
		want(t, "listings", w.Calls(list), 1)

		passes := byAll.now().passes
		w.Put("shop/unrelated", "first")
		w.Tag("shop/unrelated", teamA)
		pass(time.Minute)
		want(t, "listings after a round", w.Calls(list), 2)
		want(t, "a selection that the new name joins", keys(byRule), "[shop/db-url shop/key shop/unrelated]")
		want(t, "passes of one that it does not", byAll.now().passes, passes)
	})
}

func TestFirstListingDeliversAllOrNothing(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.fillTagged(250)
		w.failLaterPages()
		r := w.find(every(10*time.Second), ofTeamA, state{}, nil)
		pass(time.Minute)
		want(t, "values", len(r.now().values), 0)
		want(t, "failure", failureOf(r.now().err), store.Unavailable)
		between(t, "calls", w.Calls(), 5, 15)

		w.Inject(nil)
		pass(15 * time.Second)
		want(t, "values once the listing works", len(r.now().values), 250)
	})
}

func TestNamesLeaveOnlyOnProof(t *testing.T) {
	for name, forbidden := range map[string][]string{"with the right to describe": nil, "without it": {describe}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				const interval = 10 * time.Second
				w.fill("filler", 90) // puts the names on two pages
				names := w.fillTagged(25)
				w.forbid(forbidden...)
				r := w.find(every(interval), ofTeamA, state{}, nil)
				expect := func(when string, n int) {
					t.Helper()
					pass(4 * interval)
					want(t, "keys "+when, len(r.now().values), n)
				}
				restart := func() {
					w.halt()
					w.start()
					r = w.find(every(interval), ofTeamA, r.now(), nil)
				}
				expect("at first", 25)
				w.failLaterPages()
				expect("while a page fails", 25)
				restart()
				w.Put(names[20], "second")
				expect("after a restart meanwhile", 25)
				want(t, "a rotation meanwhile", r.now().values[names[20]], "second")

				w.Inject(nil)
				pass(2 * interval)
				w.Hide(names[10:20]...)
				expect("while the listing is short", 25)
				if forbidden == nil {
					late := w.find(every(interval), ofTeamA, state{}, nil)
					pass(time.Second)
					want(t, "keys of a new consumer", len(late.now().values), 25)
				}
				restart()
				expect("after a restart meanwhile", 25)

				w.Delete(names[0])
				expect("after a deletion", 24)
				w.Purge(names[15])
				expect("after a hidden name is purged", 23)
				w.Tag(names[1], teamB)
				expect("after a retagging", 22)
				w.Put(names[0], "again")
				expect("after a restoration", 23)
			})
		})
	}
}

func TestCatalogForgetsWhatIsGone(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		w.Put("kept", "first")
		others := w.fill("other", 20)
		w.find(every(time.Minute), plan.Selection{Prefix: "kept"}, state{}, nil)
		pass(time.Second)
		for i, name := range others {
			if i%2 == 0 {
				w.Delete(name)
			} else {
				w.Purge(name)
			}
		}
		pass(2*time.Minute + time.Second)
		between(t, "direct checks of the ten that left no tombstone", w.Calls(describe), 10, 80)
		checks := w.calls(describe)
		pass(time.Hour)
		want(t, "checks after that", checks(), 0)
	})
}

func TestUnlistedNameIsReadDirectly(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		names := w.fill("v", 100)
		w.Hide(names[0])
		r := w.read("shop", every(10*time.Minute), names...)
		pass(25 * time.Minute)
		w.Put(names[0], "second")
		pass(10 * time.Minute)
		want(t, "its value", r.now().values[names[0]], "second")
		w.Delete(names[1])
		pass(10 * time.Minute)
		want(t, "a deleted one", failureOf(r.now().err), store.NotFound)
	})
}

// A model is the truth about the store, with the last time that each name was no member.
type model struct {
	mu       sync.Mutex
	values   map[string]string
	matching map[string]bool
	absentAt map[string]time.Time
}

func (m *model) isMember(name string) bool { return m.values[name] != "" && m.matching[name] }

func (m *model) change(name string, change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.isMember(name) {
		m.absentAt[name] = time.Now()
	}
	change()
}

func TestModel(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) { runModel(t, w, seed) })
		})
	}
}

func runModel(t *testing.T, w *world, seed uint64) {
	const interval = 10 * time.Second
	random := rand.New(rand.NewPCG(seed, 0))
	m := &model{values: map[string]string{}, matching: map[string]bool{}, absentAt: map[string]time.Time{}}
	w.fill("filler", 95) // puts the names on two pages
	names := w.fillTagged(12)
	for _, name := range names {
		m.values[name], m.matching[name] = "first", true
	}

	// A removal may rest on a read from before a name came back, but only on one
	// made after the name last entered the output.
	enteredAt := map[string]time.Time{}
	delivered := func(before, after map[string]string) {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, name := range names {
			_, had := before[name]
			_, has := after[name]
			if has && !had {
				enteredAt[name] = time.Now()
			}
			if had && !has && m.isMember(name) && m.absentAt[name].Before(enteredAt[name]) {
				t.Errorf("%s left the output, and has existed and matched ever since it came in", name)
			}
		}
	}
	r := w.find(every(interval), ofTeamA, state{}, delivered)

	for step := range 100 {
		name := names[random.IntN(len(names))]
		switch random.IntN(10) {
		case 0:
			m.change(name, func() { w.Delete(name); m.values[name] = "" })
		case 1:
			m.change(name, func() { w.Purge(name); m.values[name], m.matching[name] = "", false })
		case 2, 3:
			m.change(name, func() {
				m.values[name], m.matching[name] = fmt.Sprint("value ", step), true
				w.Put(name, m.values[name])
				w.Tag(name, teamA)
			})
		case 4:
			m.change(name, func() {
				if m.values[name] != "" {
					w.Tag(name, teamB)
					m.matching[name] = false
				}
			})
		case 5:
			w.Hide(names[random.IntN(len(names)):]...)
		case 6:
			w.Lag(time.Duration(random.IntN(4)) * interval)
		case 7, 8:
			w.failAtRandom(random.Uint64(), random.Float64()*0.5)
		case 9:
			w.halt()
			w.start()
			r = w.find(every(interval), ofTeamA, r.now(), delivered)
		}
		pass(time.Duration(random.Int64N(int64(interval))))
	}

	w.Inject(nil)
	w.Hide()
	w.Lag(0)
	pass(2 * time.Minute)
	truth := maps.Clone(m.values)
	maps.DeleteFunc(truth, func(name, _ string) bool { return !m.isMember(name) })
	if got := r.now(); got.err != nil || !maps.Equal(got.values, truth) {
		t.Errorf("once the faults stopped: got %v and %v, want %v", got.values, got.err, truth)
	}
}

func (w *world) failAtRandom(seed uint64, share float64) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 0))
	w.Inject(func(secretsmanager.Call) (fault secretsmanager.Fault) {
		mu.Lock()
		defer mu.Unlock()
		if random.Float64() < share {
			fault = []secretsmanager.Fault{secretsmanager.InternalError, secretsmanager.Throttling, secretsmanager.InternalError}[random.IntN(3)]
		}
		return fault
	})
}
