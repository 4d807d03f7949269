package hub

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"cistern.dev/cistern/internal/wire"
)

// maxFaults bounds the Events about one set of files, however many pods have them.
const maxFaults = 16

// faults are the reports that were recorded about the files with a digest.
type faults struct {
	digest string
	told   []wire.Report
}

// recordOfObject makes one Event on the mounted object for all pods that find the
// same fault in the same files.
func (h *Hub) recordOfObject(ctx context.Context, m *mount, pod string, report wire.Report) {
	h.mu.Lock()
	t, digest := m.topic, m.sent
	if t != nil && t.faults.digest != digest {
		t.faults = faults{digest: digest}
	}
	fresh := t != nil && len(t.faults.told) < maxFaults && !slices.Contains(t.faults.told, report)
	if fresh {
		t.faults.told = append(t.faults.told, report)
	}
	h.mu.Unlock()
	if !fresh {
		return
	}
	uid, _, _ := strings.Cut(originOf(digest), "/")
	about := corev1.ObjectReference{
		APIVersion: t.kind.Group + "/" + t.kind.Versions[0], Kind: t.kind.Name, Namespace: t.name.Namespace, Name: t.name.Name, UID: types.UID(uid),
	}
	message := clip(fmt.Sprintf("first seen in pod %q: %s", pod, report.Message), longestText)
	if err := h.Client.Record(ctx, about, corev1.EventTypeWarning, clip(report.Reason, longestWord), message, metav1.Now()); err != nil {
		h.Log.Debug("cannot record an Event", "object", t.name, "error", err)
	}
}
