package integration

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"cistern.dev/cistern/test/rig"
)

// What Cistern allows, the API server takes; one byte more is refused without asking it.
func TestLimitsOfASecret(t *testing.T) {
	s := newShop(t)
	s.aws.Put("x", "x")
	s.Start()
	const small = "sources: [{key: a, name: x}]"
	padded := func(size int) string { return "secret: {annotations: {pad: " + strings.Repeat("x", size) + "}}" }

	s.bundle("data", small, fmt.Sprintf("template: {b: '{{ repeat %d .a }}'}", corev1.MaxSecretSize-1)).AwaitReady()
	s.bundle("notes", small, padded(1)).AwaitReady()
	room := apivalidation.TotalAnnotationSizeLimitB + 1
	for key, value := range s.secret("notes").Await("a", "x").Annotations {
		room -= len(key) + len(value)
	}
	s.bundle("notes", small, padded(room)).AwaitReady()

	s.Proxy.Settle()
	s.bundle("guest", "sources: [{key: c, name: x}]", "secret: {name: data, ownership: Merge}").AwaitProblem("InvalidOutput", "spec.secret", "1 MiB", "split")
	s.bundle("notes", small, padded(room+1)).AwaitProblem("InvalidOutput", "spec.secret", "256 KiB", "split")
	wantNoRequests(t, "for Secrets that are too large", s.Proxy.Take().Writes().To("/secrets"))
	rig.Check(t, s.secret("data").Holds("a", "x", "b", strings.Repeat("x", corev1.MaxSecretSize-1)))
	wantCount(t, "bytes of the annotation that stays", len(s.secret("notes").Await("a", "x").Annotations["pad"]), room, room)
}

func TestStampThatNamesACrowdIsMendedInOneWrite(t *testing.T) {
	s := newShop(t)
	s.aws.Put("x", "x")
	s.Start()
	s.bundle("db", "sources: [{key: a, name: x}]").AwaitReady()
	s.Proxy.Settle()

	var packed bytes.Buffer
	stamp := gzip.NewWriter(&packed)
	fmt.Fprint(stamp, `{"v":1,"for":"db","by":{"SecretBundle/db":{"keys":["a"],"revision":1}`)
	for i := range 10000 {
		fmt.Fprintf(stamp, `,"SecretBundle/absent-%d":{"keys":["a"]}`, i)
	}
	fmt.Fprint(stamp, "}}")
	rig.Check(t, stamp.Close())
	s.secret("db").Patch(fmt.Sprintf(`{"metadata":{"annotations":{"cistern.dev/stamp":%q}}}`, base64.StdEncoding.EncodeToString(packed.Bytes())))
	s.Eventually(func() error {
		if stamp := s.secret("db").Await("a", "x").Annotations["cistern.dev/stamp"]; len(stamp) > 200 {
			return fmt.Errorf("the stamp still has %d bytes", len(stamp))
		}
		return nil
	})
	wantCount(t, "requests", len(s.Proxy.Settle()), 1, 1)
}

// With more waiting than there are workers, a rotation's statuses are written after their passes.
func TestEveryDeliveryIsToldThoughStatusWritesFail(t *testing.T) {
	const consumers = 80
	r := newESORig(t)
	r.aws.Put("db", "first")
	name := func(i int) string { return fmt.Sprint("app-", i) }
	for i := range consumers {
		r.consumer(name(i), "data: [{secretKey: a, remoteRef: {key: db}}]")
	}
	r.start()
	awaitRefreshedSince := func(since time.Time) {
		for i := range consumers {
			r.Eventually(func() error {
				text, _, _ := unstructured.NestedString(rig.Must(r.Object(esoAPI, "ExternalSecret", r.ns, name(i)).Get())(t).Object, "status", "refreshTime")
				if at, _ := time.Parse(time.RFC3339, text); !at.After(since) {
					return fmt.Errorf("%s was refreshed at %q", name(i), text)
				}
				return nil
			})
		}
	}
	awaitRefreshedSince(time.Time{})
	delivered := time.Now()
	r.Proxy.Settle() // a second passes, which is as fine as the status tells time

	refused := map[string]bool{}
	r.Proxy.Fail(func(request rig.Request) int {
		if !strings.HasSuffix(request.Path, "/status") || refused[request.Path] {
			return 0
		}
		refused[request.Path] = true
		return http.StatusInternalServerError
	})
	r.aws.Put("db", "second")
	awaitRefreshedSince(delivered)
	writes := r.Proxy.Settle().Writes()
	wantCount(t, "Secret writes", len(writes.To("/secrets/")), consumers, consumers)
	wantCount(t, "status writes", len(writes.To("/status")), consumers, consumers)
}
