package engine

import (
	"container/list"
	"time"

	"k8s.io/client-go/util/workqueue"
)

// Work goes in order of urgency.
const (
	// trailing is the status of a rotation that has been delivered.
	trailing = iota
	// routine is a refresh, or a look at what was delivered before.
	routine
	// backlog is a first delivery that was waiting when the controller started.
	backlog
	// urgent is what somebody has just created, edited or damaged.
	urgent
	urgencies
)

// Statuses give way to other objects' passes for headStart, and then get every second
// turn. Pods wait for Secrets, and a status costs the API server twice as much as a Secret.
const headStart = time.Second

// A task is a pass over a consumer, or the writing of the status that one put off.
type task struct {
	*consumer
	trailing bool
}

func (t task) urgency() int32 {
	if t.trailing {
		return trailing
	}
	return max(routine, t.consumer.urgency.Load())
}

type queue = workqueue.TypedRateLimitingInterface[task]

// newQueue gives client-go's queue an order. controller-runtime has such a queue,
// but it links a client for every API group, which costs a quarter of the memory.
func newQueue() queue {
	ordered := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[task]{Queue: &order{places: map[task]place{}}})
	return workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[task](20*time.Millisecond, 30*time.Second),
		workqueue.TypedRateLimitingQueueConfig[task]{
			DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[task]{Queue: ordered}),
		})
}

// An order has a line for each urgency. The queue's lock guards it.
type order struct {
	lines  [urgencies]list.List
	places map[task]place
	// last is the line that had the last turn.
	last int
}

type place struct {
	urgency int32
	element *list.Element
}

type waiter struct {
	task
	since time.Time
}

func (o *order) Len() int { return len(o.places) }

func (o *order) Push(t task) {
	urgency := t.urgency()
	o.places[t] = place{urgency, o.lines[urgency].PushBack(waiter{t, time.Now()})}
}

// Touch is called when a task that waits is added again.
func (o *order) Touch(t task) {
	if at := o.places[t]; t.urgency() > at.urgency {
		o.lines[at.urgency].Remove(at.element)
		o.Push(t)
	}
}

func (o *order) Pop() task {
	urgency := urgent
	for o.lines[urgency].Len() == 0 {
		urgency--
	}
	if first := o.lines[trailing].Front(); first != nil && o.last != trailing && time.Since(first.Value.(waiter).since) >= headStart {
		urgency = trailing
	}
	o.last = urgency
	next := o.lines[urgency].Remove(o.lines[urgency].Front()).(waiter).task
	delete(o.places, next)
	return next
}
