package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cistern.dev/cistern/test/kubelet"
	"cistern.dev/cistern/test/rig"
)

func TestVolumesOfAThousandPods(t *testing.T) {
	const pods, nodes, values, replicas, interval = 1000, 20, 10, 2, 2 * time.Second
	c := newClassRig(t, rig.Bare(t))
	objects, files := "array:\n", []string{}
	for i := range values {
		name := fmt.Sprint("value-", i)
		c.vault.Put(name, "first "+name, nil)
		objects += fmt.Sprintf("  - |\n    objectName: %s\n    objectType: secret\n", name)
		files = append(files, name, "first "+name)
	}
	c.class("app", "azure", nil, azureParameters(objects)...)
	var hubs [replicas]*rig.Process
	startHubs := func(refresh time.Duration) {
		c.Service.Set()
		for i := range hubs {
			hubs[i] = c.Hub(serveClasses, "--class-refresh-interval="+refresh.String())
		}
	}
	total := func(metric string) (sum int) {
		for _, hub := range hubs {
			sum += int(hub.Metric(metric))
		}
		return sum
	}
	startHubs(time.Hour)

	var fleet [nodes]*kubelet.Node
	for i := range fleet {
		fleet[i] = c.Node(fmt.Sprint("n", i))
	}
	var all [pods]*kubelet.Pod
	owner := func(p *corev1.Pod) {
		p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "app", UID: "1"}}
	}
	c.Many(pods, func(i int) (err error) {
		if all[i], err = fleet[i%nodes].TryPod(c.shop, fmt.Sprint("app-", i), kubelet.Class("app"), owner); err != nil {
			return err
		}
		return errors.Join(all[i].Publish(), all[i].Holds(files...))
	})
	start := c.vault.Counts()
	t.Logf("%d pods: %d reads, %d logins, %d streams", pods, start.Reads, start.Logins, total("cistern_hub_streams"))
	if start.Requests > values*replicas || start.Logins > replicas || total("cistern_hub_streams") > nodes*replicas {
		t.Errorf("at the start: %+v", start)
	}
	for _, hub := range hubs {
		if hub.Metric("cistern_hub_volumes") == 0 {
			t.Error("a replica serves no volume")
		}
	}

	receipts := 0
	c.Eventually(func() error {
		if receipts += len(c.Proxy.Take().Writes().To("podstatuses")); receipts != pods {
			return fmt.Errorf("%d pod statuses were written", receipts)
		}
		return nil
	})
	c.Many(pods, func(i int) error { return all[i].Publish() })
	if requests := c.Proxy.Take(); c.vault.Counts() != start || len(requests) > 0 {
		t.Errorf("republishing cost %+v and %v", c.vault.Counts(), requests)
	}

	// Most pods stop. New replicas take the others over without a write, and poll.
	const staying = 100
	c.Many(pods-staying, func(i int) error { return all[staying+i].Unpublish() })
	for _, hub := range hubs {
		hub.Kill()
	}
	began := time.Now()
	startHubs(interval)
	lookups := 0
	c.Eventually(func() error {
		requests := c.Proxy.Take()
		if writes := requests.Writes().Where(func(r rig.Request) bool { return !strings.Contains(r.Path, "token") }); len(writes) > 0 {
			t.Fatalf("resuming wrote %v", writes)
		}
		if lookups += len(requests.To("podstatuses")); lookups < staying {
			return fmt.Errorf("%d volumes are resumed", lookups)
		}
		return nil
	})
	if sent := total("cistern_hub_updates_total"); sent > 0 {
		t.Errorf("resuming sent %d messages", sent)
	}

	polled, serving := 0, 0
	for _, hub := range hubs {
		serving += min(1, int(hub.Metric("cistern_hub_volumes")))
	}
	c.Eventually(func() error {
		if polled = c.vault.Counts().Requests - start.Requests; polled < 3*values*serving {
			return fmt.Errorf("only %d requests", polled)
		}
		return nil
	})
	rounds := int(time.Since(began)/interval) + 2 // the first read, and a round under way
	t.Logf("%d replicas: %d requests in at most %d rounds", serving, polled, rounds)
	if polled > rounds*values*serving {
		t.Errorf("%d requests in %d rounds", polled, rounds)
	}

	// All mount again while the vault answers nothing but 429.
	restore := c.vault.Throttle(0)
	c.Eventually(func() error {
		if c.vault.Counts().Throttled < serving {
			return fmt.Errorf("nothing was throttled")
		}
		return nil
	})
	served := c.vault.Counts().Reads
	c.Many(pods, func(i int) error {
		return errors.Join(all[i].Unpublish(), all[i].Publish(), all[i].Holds(files...))
	})
	if now := c.vault.Counts(); now.Reads != served {
		t.Errorf("the vault was not throttling: %+v", now)
	}
	restore()

	// A rotation is one message to each stream.
	sent := total("cistern_hub_updates_total")
	files[1] = "second"
	c.vault.Put(files[0], files[1], nil)
	for _, pod := range all {
		pod.Await(files...)
	}
	if sent, streams := total("cistern_hub_updates_total")-sent, total("cistern_hub_streams"); sent > streams {
		t.Errorf("one rotation took %d messages on %d streams", sent, streams)
	}
}
