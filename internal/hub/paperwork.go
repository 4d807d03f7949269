package hub

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/kube"
	"cistern.dev/cistern/internal/wire"
)

const (
	// reportPause keeps a node from flooding the API server with one volume's Events.
	reportPause = 10 * time.Second
	longestWord = 64
	longestText = 1000
)

// paperwork is what a mount leaves in the API server.
type paperwork struct {
	// resumed says that a receipt may exist, and receipt is the status it was last given.
	resumed bool
	receipt json.RawMessage
	// report waits to become an Event on the pod.
	report     *wire.Report
	reportedAt time.Time
}

// acknowledge has the mount's receipt brought up to date.
func (m *mount) acknowledge() {
	if t := m.topic; t != nil && t.kind.Mounting.Receipt != nil && t.latest != nil && t.latest.digest == m.holds {
		m.stream.hub.chores.Add(m)
	}
}

func (m *mount) tell(report wire.Report) {
	m.report = &report
	m.stream.hub.chores.AddAfter(m, time.Until(m.reportedAt.Add(reportPause)))
}

func (h *Hub) doChores(ctx context.Context) {
	for {
		m, stopped := h.chores.Get()
		if stopped {
			return
		}
		h.recordReport(ctx, m)
		err := h.writeReceipt(ctx, m)
		if err == nil || ctx.Err() != nil {
			h.chores.Forget(m)
		} else {
			h.chores.AddRateLimited(m)
			if h.chores.NumRequeues(m) == 3 {
				h.Log.Warn("cannot record a mount, and will try again", "error", err)
			}
		}
		h.chores.Done(m)
	}
}

func clip(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}

// recordReport does not try twice: the agent's log says the same.
func (h *Hub) recordReport(ctx context.Context, m *mount) {
	h.mu.Lock()
	report, p := m.report, m.pod
	if report == nil || p == nil {
		h.mu.Unlock()
		return
	}
	now := metav1.Now()
	m.report, m.reportedAt = nil, now.Time
	h.mu.Unlock()
	if report.OfObject {
		h.recordOfObject(ctx, m, p.Name, *report)
		return
	}

	_, err := kube.Core[*corev1.Event](h.Client, "events").Create(ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: p.Namespace, GenerateName: strings.TrimRight(clip(p.Name, 50), ".-") + "-"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: p.Namespace, Name: p.Name, UID: p.UID},
		Type:           corev1.EventTypeWarning, Reason: clip(report.Reason, longestWord),
		Message: clip(fmt.Sprintf("volume %q: %s", m.volume, report.Message), longestText),
		Source:  corev1.EventSource{Component: "cistern", Host: m.stream.node}, Count: 1, FirstTimestamp: now, LastTimestamp: now,
	})
	if err != nil {
		h.Log.Debug("cannot record an Event", "pod", kube.NameOf(p), "error", err)
	}
}

func (h *Hub) writeReceipt(ctx context.Context, m *mount) error {
	h.mu.Lock()
	t, p, holds := m.topic, m.pod, m.holds
	var files *edition
	if t != nil && t.kind.Mounting.Receipt != nil {
		files = t.latest
	}
	h.mu.Unlock()
	if files == nil || files.digest != holds || p.DeletionTimestamp != nil {
		return nil
	}
	receipt := t.kind.Mounting.Receipt(frontend.Mounted{
		Namespace: p.Namespace, Pod: p.Name, PodUID: m.podUID, Node: m.stream.node,
		Object: t.name.Name, Target: m.target, Versions: files.versions,
	})
	if bytes.Equal(receipt.Status, m.receipt) { // only the clerk that has the mount uses it
		return nil
	}
	receipts := kube.ResourceOf[*frontend.Object](h.Client, receipt.GroupVersionKind().GroupVersion(), t.kind.Mounting.Receipts)
	err := putReceipt(ctx, receipts, receipt, m.receipt != nil, m.resumed)
	if err == nil {
		m.receipt = receipt.Status
	}
	return err
}

// putReceipt makes one request in the usual cases, and no write after a restart.
func putReceipt(ctx context.Context, receipts kube.Resource[*frontend.Object], receipt *frontend.Object, written, resumed bool) error {
	name := kube.NameOf(receipt)
	if !written && resumed {
		found, err := receipts.Get(ctx, name)
		if err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		if written = err == nil; written && sameJSON(found.Status, receipt.Status) {
			return nil
		}
	}
	if !written {
		// One that exists is that of an earlier pod with this name.
		if _, err := receipts.Create(ctx, receipt); !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	patch, _ := json.Marshal(receipt) // plain data
	_, err := receipts.Patch(ctx, name, types.MergePatchType, patch)
	if apierrors.IsNotFound(err) {
		_, err = receipts.Create(ctx, receipt)
	}
	return err
}

func sameJSON(a, b json.RawMessage) bool {
	var first, second any
	return json.Unmarshal(a, &first) == nil && json.Unmarshal(b, &second) == nil && reflect.DeepEqual(first, second)
}
