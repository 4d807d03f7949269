package kubernetes

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"cistern.dev/cistern/internal/store"
)

// A watch is authorized only when it starts, so each lasts five to ten minutes.
const shortestWatch = 300

// Watch implements [store.Watcher]. It lists first, because a watch alone never
// says that a name is absent. Both select by name, which a Role with
// resourceNames allows.
func (r *reader) Watch(ctx context.Context, name string, seen func(revision string)) error {
	selected := r.secrets
	if name != "" {
		if err := checkName(name); err != nil {
			return err
		}
		selected = func() *rest.Request { return r.secrets().Param("fieldSelector", "metadata.name="+name) }
	}
	list, err := r.list(ctx, selected().Param("limit", "1"))
	if err != nil {
		return err
	}
	if err := store.Spend(ctx); err != nil {
		return store.AsError(err)
	}
	events, err := selected().SetHeader("Accept", metadataOnly).Param("watch", "true").Param("resourceVersion", list.ResourceVersion).
		Param("timeoutSeconds", strconv.Itoa(shortestWatch+rand.N(shortestWatch))).Stream(ctx)
	if err == nil {
		defer events.Close()
		if len(list.Items) > 0 {
			seen(list.Items[0].ResourceVersion)
		} else {
			seen("")
		}
		err = follow(events, seen)
	}
	if err != nil {
		return failure("watch Secrets in namespace "+r.config.Namespace, err)
	}
	return nil
}

func follow(events io.Reader, seen func(revision string)) error {
	for decoder := json.NewDecoder(events); ; {
		var event struct {
			Type   watch.EventType
			Object struct {
				Metadata metav1.ListMeta
				Code     int32
			}
		}
		err := decoder.Decode(&event)
		if _, long := errors.AsType[*http.MaxBytesError](err); long || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch event.Type {
		case watch.Added, watch.Modified:
			seen(event.Object.Metadata.ResourceVersion)
		case watch.Deleted:
			seen("")
		case watch.Error:
			if event.Object.Code == http.StatusGone {
				return nil // the next watch lists again
			}
			return &apierrors.StatusError{ErrStatus: metav1.Status{Code: event.Object.Code}}
		}
	}
}
