package integration

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cistern.dev/cistern/internal/inquiry"
	"cistern.dev/cistern/internal/kube"
	"cistern.dev/cistern/test/rig"
)

func TestAbandonedInquiriesAreDeleted(t *testing.T) {
	const linger = 300 * time.Millisecond
	r := rig.New(t)
	shop, log := r.Namespace("shop"), slog.New(slog.DiscardHandler)
	ctx, stop := context.WithCancel(t.Context())
	var desks sync.WaitGroup
	defer desks.Wait()
	defer stop()
	// open starts a replica, which follows a refresh until work ends.
	open := func(name string, work func()) {
		client := rig.Must(kube.Connect(r.Proxy.Config, log))(t)
		desk := &inquiry.Desk{
			Client: client, Discovery: kube.NewDiscovery(client), Log: log, Linger: linger,
			Replica: func() inquiry.Replica { return inquiry.Replica{Name: name, Namespace: r.Home, Peers: 2} },
			Answer: func(_ context.Context, _ string, question inquiry.Question, _ func(inquiry.Answer)) inquiry.Answer {
				if question.Topic == inquiry.Refresh {
					work()
				}
				return inquiry.Answer{}
			},
		}
		desks.Go(func() { desk.Run(ctx) })
	}
	await := func(name, what string, holds func(status string, err error) bool) {
		t.Helper()
		r.Eventually(func() error {
			if object, err := r.Object("cistern.dev/v1", "Inquiry", shop, name).Get(); !holds(fmt.Sprint(object.Object["status"]), err) {
				return fmt.Errorf("the Inquiry %s is not %s", name, what)
			}
			return nil
		})
	}
	gone := func(_ string, err error) bool { return apierrors.IsNotFound(err) }
	specs := map[string]string{"answered": "topic: Status", "malformed": "topic: [1]", "for-nobody": "topic: Status, everywhere: true", "followed": "topic: Refresh"}
	for name, spec := range specs {
		r.Apply(shop, fmt.Sprintf("{apiVersion: cistern.dev/v1, kind: Inquiry, metadata: {name: %s}, spec: {%s}}", name, spec))
	}

	slow, finish := context.WithCancel(ctx)
	defer finish()
	open("slow", func() { <-slow.Done() })
	for _, name := range []string{"answered", "malformed", "for-nobody"} {
		await(name, "deleted", gone)
	}

	// One replica is done, and looks three times. It leaves what another still works on.
	await("followed", "begun", func(status string, _ error) bool { return strings.Contains(status, ".slow:") })
	open("quick", func() {})
	looks := 0
	r.Eventually(func() error {
		looks += len(r.Proxy.Take().To("/inquiries/followed").Where(func(r rig.Request) bool { return r.Method == http.MethodGet }))
		if looks < 3 {
			return fmt.Errorf("%d looks at the Inquiry", looks)
		}
		return nil
	})
	await("followed", "kept", func(_ string, err error) bool { return err == nil })

	// The last answer comes just before a look. Its asker still gets the time to read it.
	time.Sleep(linger / 2)
	answered := time.Now()
	finish()
	if await("followed", "deleted", gone); time.Since(answered) < linger {
		t.Error("the Inquiry was deleted as soon as it was answered")
	}
}
