package engine

import (
	"errors"
	"sync"

	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/kube"
	"cistern.dev/cistern/internal/plan"
)

// A Rendering is an object's files for one Mount, or the reason why there are none.
type Rendering struct {
	Plan    plan.Plan
	Files   plan.Files
	Problem *plan.Problem
}

// A subscription is one rendering with all who want it.
type subscription struct {
	id subscriptionID
	// members belongs to the worker that has the consumer.
	members members

	mu          sync.Mutex
	subscribers map[*func(Rendering)]struct{}
	latest      *Rendering
}

type subscriptionID struct {
	kind  string
	name  kube.Name
	mount frontend.Mount
}

// Subscribe has an object rendered until cancel is called, whichever replica owns
// it. Subscribers with equal arguments share one rendering. deliver gets the
// latest at once if there is one, and then each new one, which may equal the
// last. It must not block or call the Engine.
func (e *Engine) Subscribe(kind string, name kube.Name, mount frontend.Mount, deliver func(Rendering)) (cancel func()) {
	source := e.kinds[kind]
	if source == nil || source.PlanMount == nil {
		deliver(Rendering{Problem: plan.Problemf(plan.Unsupported, "", "the controller does not serve the kind %s as a volume", kind).
			Curef("add it to the controller's --serve")})
		return func() {}
	}
	id := subscriptionID{kind, name, mount}
	e.mu.Lock()
	defer e.mu.Unlock()
	c := e.subscriptions[id]
	if c == nil {
		c = e.newConsumer(key{kind: source, name: name})
		c.subscription = &subscription{id: id, subscribers: map[*func(Rendering)]struct{}{}}
		e.subscriptions[id] = c
		c.urgency.Store(urgent)
		c.wake()
	}
	s := c.subscription
	s.mu.Lock()
	defer s.mu.Unlock()
	s.subscribers[&deliver] = struct{}{}
	if s.latest != nil {
		deliver(*s.latest)
	}
	return sync.OnceFunc(func() { e.unsubscribe(c, &deliver) })
}

func (e *Engine) unsubscribe(c *consumer, subscriber *func(Rendering)) {
	s := c.subscription
	e.mu.Lock()
	defer e.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.subscribers, subscriber); len(s.subscribers) == 0 {
		delete(e.subscriptions, s.id)
		c.wake() // an empty pass lets go of its values
	}
}

func (c *consumer) serveSubscription() {
	defer c.begin()()
	s := c.subscription
	s.mu.Lock()
	wanted := len(s.subscribers) > 0
	s.mu.Unlock()
	if !wanted {
		return
	}
	rendering, err := c.renderMount()
	if errors.Is(err, plan.ErrPending) {
		return
	}
	c.urgency.Store(routine)
	rendering.Problem = plan.AsProblem(err)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest = &rendering
	for deliver := range s.subscribers {
		(*deliver)(rendering)
	}
}

func (c *consumer) renderMount() (rendering Rendering, err error) {
	s := c.subscription
	object, err := c.snapshot().Object(c.kind.Name, c.name.Namespace, c.name.Name)
	if err != nil {
		return rendering, err
	}
	if rendering.Plan, err = c.kind.PlanMount(object, s.id.mount, c.snapshot()); err != nil {
		return rendering, err
	}
	c.heedToken(rendering.Plan.Refresh.Token)
	files, selected, err := c.render(rendering.Plan.Content, s.members)
	if err == nil {
		rendering.Files, s.members = files, selected
	}
	return rendering, err
}
