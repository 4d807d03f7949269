package engine

import "testing"

func TestQueueGoesByUrgencyAndThenByAge(t *testing.T) {
	q := newQueue()
	defer q.ShutDown()
	consumers := map[rune]*consumer{}
	add := func(names string, urgency int32) {
		for _, name := range names {
			if consumers[name] == nil {
				consumers[name] = &consumer{state: string(name)}
			}
			consumers[name].urgency.Store(urgency)
			q.Add(consumers[name])
		}
	}
	add("abc", routine)
	add("de", backlog)
	add("fb", urgent)
	add("ad", routine) // waking never costs a place
	got := ""
	for q.Len() > 0 {
		c, _ := q.Get()
		got += c.state
	}
	if got != "fbdeac" {
		t.Errorf("the order is %s", got)
	}
}
