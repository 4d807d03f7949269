package kubesecret

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"cistern.dev/cistern/internal/kube"
	"cistern.dev/cistern/internal/plan"
)

// Release gives up the Secrets that an object wrote under other names than keep:
// it deletes one that the object owns, takes its keys out of one that it merged
// into, and leaves an orphan as it is.
func (s *Sink) Release(ctx context.Context, owner metav1.OwnerReference, namespace, keep string) error {
	writer := Writer{owner.Kind, namespace, owner.Name}
	s.mu.Lock()
	names := s.written[writer]
	s.mu.Unlock()
	for _, name := range names {
		if name == keep {
			continue
		}
		old := s.Get(kube.Name{Namespace: namespace, Name: name})
		if err := s.release(ctx, writer, owner.UID, old); err != nil {
			return blot(err, old, plan.Files{})
		}
		s.note(writer, name, false)
	}
	return nil
}

func (s *Sink) release(ctx context.Context, writer Writer, uid types.UID, old *corev1.Secret) error {
	records := readStamp(old)
	record, recorded := records[writer.id()]
	if !recorded {
		return nil
	}
	delete(records, writer.id())
	controller := metav1.GetControllerOf(old)
	owned := controller != nil && controller.UID == uid
	if owned && len(records) == 0 {
		return s.Resource().Delete(ctx, old)
	}
	left := old.DeepCopy()
	left.OwnerReferences = slices.DeleteFunc(left.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == uid })
	if (owned || record.Merged) && !isImmutable(old) {
		for _, key := range record.Keys {
			delete(left.Data, key)
		}
	}
	if len(records) > 0 {
		left.Annotations[StampAnnotation] = writeStamp(old.Name, records)
		return s.put(ctx, old, left)
	}
	delete(left.Annotations, StampAnnotation)
	delete(left.Labels, Label)
	_, err := s.Resource().Patch(ctx, kube.NameOf(old), types.MergePatchType, diff(old, left))
	return err
}
