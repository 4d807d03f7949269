package fetch

import "cistern.dev/cistern/internal/store"

// A failure that may pass is the store's, and holds other calls back, until the
// store has answered others since the item first failed. Then it is the item's
// alone. So the probes of an outage must not all be for one item.

func (c *call) unavailable(failure *store.Error) {
	s, first := c.session, c.items[0]
	alone := first.alone || first.failures > 0 && s.answeredAt.After(first.failedAt)
	if c.operation == opList {
		alone = first.catalog.stumble() || alone
	}
	// Without a login nothing can be read, so that is never a small matter.
	if alone && s.outage.down() == nil && s.loggedIn {
		c.postpone(failure, true)
		return
	}
	if s.outage.fail(c.began, failure) && s.sharedOutage() != nil {
		s.sharedOutage().fail(c.began, failure)
	}
	c.postpone(failure, false)
	s.failed()
}

// throttled allows for a limit on one mount or role. A busy quota also turns the
// same item down twice now and then, so it takes more to be alone.
func (c *call) throttled(failure *store.Error) {
	q, first := c.session.quota, c.items[0]
	alone := first.failures >= failuresToDown && q.throttling.failures == 0 && q.answeredAt.After(first.failedAt)
	if !alone {
		q.throttled(c.began, failure)
	}
	c.postpone(failure, alone)
	if alone && c.operation == opLogin { // all the session's values may be waiting for it
		c.session.failed()
	}
}

func (c *call) postpone(failure *store.Error, alone bool) {
	again := !alone && c.items[0].failures > 0
	if again {
		c.session.probeWithAnother()
	}
	c.each(func(it *item) {
		if it.alone = alone; again {
			it.lane = refreshLane
		}
		it.postpone(failure)
	})
}

// probeWithAnother queues an item that has not failed yet, unless one is queued.
func (s *session) probeWithAnother() {
	var untried *item
	for _, it := range s.items {
		if it.failure == nil && it.line != nil {
			return
		}
		if it.failure == nil && !it.listing && !it.running && !it.rest.isSet() {
			untried = it
		}
	}
	if untried != nil {
		untried.schedule(refreshLane)
	}
}
