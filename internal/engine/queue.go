package engine

import (
	"container/list"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// Work goes in order of urgency.
const (
	// routine is a refresh, or a look at what was delivered before.
	routine = iota
	// backlog is a first delivery that was waiting when the controller started.
	backlog
	// urgent is what somebody has just created, edited or damaged.
	urgent
	urgencies
)

type queue = workqueue.TypedRateLimitingInterface[*consumer]

// newQueue gives client-go's queue an order. controller-runtime has such a queue,
// but it links a client for every API group, which costs a quarter of the memory.
func newQueue() queue {
	ordered := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[*consumer]{Queue: &order{places: map[*consumer]place{}}})
	return workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[*consumer](20*time.Millisecond, 30*time.Second),
		workqueue.TypedRateLimitingQueueConfig[*consumer]{
			DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[*consumer]{Queue: ordered}),
		})
}

// An order has a line for each urgency. The queue's lock guards it.
type order struct {
	lines  [urgencies]list.List
	places map[*consumer]place
}

type place struct {
	urgency int32
	element *list.Element
}

func (o *order) Len() int { return len(o.places) }

func (o *order) Push(c *consumer) {
	urgency := c.urgency.Load()
	o.places[c] = place{urgency, o.lines[urgency].PushBack(c)}
}

// Touch is called when a consumer that waits is added again.
func (o *order) Touch(c *consumer) {
	if at := o.places[c]; c.urgency.Load() > at.urgency {
		o.lines[at.urgency].Remove(at.element)
		o.Push(c)
	}
}

func (o *order) Pop() *consumer {
	urgency := urgent
	for o.lines[urgency].Len() == 0 {
		urgency--
	}
	c := o.lines[urgency].Remove(o.lines[urgency].Front()).(*consumer)
	delete(o.places, c)
	return c
}
