// Package kubesecret makes a Kubernetes Secret match a plan's files, and does
// nothing when it already does.
package kubesecret

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"cistern.dev/cistern/internal/kube"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/secret"
)

// A Writer is an object that writes Secrets in its namespace.
type Writer struct{ Kind, Namespace, Name string }

func (w Writer) id() string { return w.Kind + "/" + w.Name }

func writerOf(namespace, id string) Writer {
	kind, name, _ := strings.Cut(id, "/")
	return Writer{kind, namespace, name}
}

// A Sink watches the Secrets that carry its label, and no others.
type Sink struct {
	*kube.Mirror[*corev1.Secret]

	mu sync.Mutex
	// written holds the names of the Secrets whose stamps name each writer.
	written map[Writer][]string
	// seenAt is when each Secret was last seen to be written by somebody else.
	seenAt    map[kube.Name]time.Time
	deletedAt time.Time
}

// New returns a Sink that calls touched for each writer of a Secret that somebody
// else has changed, and for each at the start.
func New(client *kube.Client, namespaces []string, touched func(Writer)) *Sink {
	s := &Sink{written: map[Writer][]string{}, seenAt: map[kube.Name]time.Time{}}
	s.Mirror = kube.NewMirror(kube.Core[*corev1.Secret](client, "secrets"), kube.Scope{Namespaces: namespaces, Labels: Label},
		kube.Handlers[*corev1.Secret]{Seeing: s.see, Changed: func(before, after *corev1.Secret) {
			for _, writer := range slices.Concat(s.index(before, false), s.index(after, true)) {
				touched(writer)
			}
		}})
	return s
}

func (s *Sink) see(name kube.Name, present bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if present {
		s.seenAt[name] = time.Now()
	} else {
		delete(s.seenAt, name)
		s.deletedAt = time.Now()
	}
}

// SeenAt returns a time by which the last write of anybody else to the Secret,
// or its deletion, had been seen.
func (t *Target) SeenAt() time.Time {
	t.sink.mu.Lock()
	defer t.sink.mu.Unlock()
	if at, seen := t.sink.seenAt[kube.Name{Namespace: t.writer.Namespace, Name: t.wanted.Name}]; seen {
		return at
	}
	return t.sink.deletedAt
}

func (s *Sink) index(output *corev1.Secret, present bool) (writers []Writer) {
	for id := range readStamp(output) {
		writers = append(writers, writerOf(output.Namespace, id))
		s.note(writerOf(output.Namespace, id), output.Name, present)
	}
	return writers
}

func (s *Sink) note(writer Writer, name string, present bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	names := slices.DeleteFunc(slices.Clone(s.written[writer]), func(other string) bool { return other == name })
	if present {
		names = append(names, name)
	}
	if s.written[writer] = names; len(names) == 0 {
		delete(s.written, writer)
	}
}

// A Target is one writer's view of the Secret that its plan names.
type Target struct {
	// Existing is nil if there is no such Secret.
	Existing *corev1.Secret
	// Record is the writer's, and Recorded says whether it has one.
	Record   Record
	Recorded bool

	sink    *Sink
	writer  Writer
	owner   metav1.OwnerReference
	wanted  *plan.Secret
	claim   plan.Claim
	records map[string]Record
	// shared says that Write has found other writers.
	shared bool
}

// Open finds an object's Secret. Only with thorough does it ask the server about
// one that is not an output yet; without, writing finds that out, and fails as
// outdated. That spares a new object one request in three.
func (s *Sink) Open(ctx context.Context, owner metav1.OwnerReference, namespace string, wanted *plan.Secret, thorough bool) (*Target, error) {
	if err := s.Ready(ctx, namespace); err != nil {
		return nil, err
	}
	name := kube.Name{Namespace: namespace, Name: wanted.Name}
	existing := s.Get(name)
	if existing == nil && (thorough || wanted.Claim.MustExist) {
		found, err := s.Resource().Get(ctx, name)
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return nil, err
		case metav1.HasLabel(found.ObjectMeta, Label):
			return nil, ErrBehind
		default:
			existing = found
		}
	}
	t := &Target{
		Existing: existing, sink: s, writer: Writer{owner.Kind, namespace, owner.Name}, owner: owner,
		wanted: wanted, claim: wanted.Claim, records: readStamp(existing),
	}
	t.Record, t.Recorded = t.records[t.writer.id()]
	if existing != nil && wanted.ClaimExisting != nil {
		t.claim = wanted.ClaimExisting(existing)
	}
	if existing != nil && !t.Recorded && wanted.FormerKeys != nil {
		return t, t.inherit(ctx)
	}
	return t, nil
}

// inherit makes the keys that the tool being replaced wrote the writer's own.
func (t *Target) inherit(ctx context.Context) error {
	resource := t.sink.Resource()
	resource.KeepManagedFields = true
	whole, err := resource.Get(ctx, kube.NameOf(t.Existing))
	if apierrors.IsNotFound(err) {
		return ErrBehind
	}
	if err == nil {
		t.Record.Keys = t.wanted.FormerKeys(whole)
		t.claim.Adopt = t.claim.Adopt || len(t.Record.Keys) > 0
	}
	return err
}

// ErrBehind says that the watch has yet to show an output: try again in a moment.
var ErrBehind = errors.New("the watch of Secrets is behind")

// Files returns the writer's files as the Secret has them now, and whether that
// is all of them.
func (t *Target) Files() (plan.Files, bool) {
	if t.Existing == nil || !t.Recorded && !t.claim.Adopt {
		return plan.Files{}, false
	}
	keys := t.Record.Keys
	if !t.Recorded && !t.claim.Merge {
		keys = slices.Collect(maps.Keys(t.Existing.Data))
	}
	files := plan.Files{
		Data:        make(map[string]secret.Value, len(keys)),
		Labels:      templated(t.Existing.Labels, t.Record.Labels, t.wanted.Labels),
		Annotations: templated(t.Existing.Annotations, t.Record.Annotations, t.wanted.Annotations),
	}
	for _, key := range keys {
		if value, present := t.Existing.Data[key]; present {
			files.Data[key] = secret.New(value)
		}
	}
	return files, len(files.Data) == len(keys)
}

// templated returns the recorded entries that the plan does not spell out.
func templated(existing map[string]string, recorded []string, spelt map[string]string) (found map[string]string) {
	for _, key := range recorded {
		_, isSpelt := spelt[key]
		if value, present := existing[key]; present && !isSpelt {
			if found == nil {
				found = map[string]string{}
			}
			found[key] = value
		}
	}
	return found
}

// A Delivery is what to put into a Target.
type Delivery struct {
	Files plan.Files
	Notes Notes
	// Owners are added to those that the Secret has.
	Owners []metav1.OwnerReference
	// Alive reports whether another writer of the Secret still exists.
	Alive func(Writer) bool
}

// Write makes the Secret match. It fails with a Problem, or with the API server's
// error; nothing is written in part.
func (t *Target) Write(ctx context.Context, delivery Delivery) error {
	others := map[string]Record{}
	for id, record := range t.records {
		if id != t.writer.id() && delivery.Alive(writerOf(t.writer.Namespace, id)) {
			others[id] = record
		}
	}
	t.shared = len(others) > 0
	if t.Keeps(delivery.Files) {
		return nil
	}
	if t.Deletes(delivery.Files) {
		if t.Existing == nil || !t.isOurs() && !t.claim.Adopt {
			return nil
		}
		return t.sink.Resource().Delete(ctx, t.Existing)
	}
	desired, err := t.desire(delivery, others)
	if err != nil {
		return err
	}
	if err := t.sink.put(ctx, t.Existing, desired); err != nil {
		return t.explain(err, delivery.Files)
	}
	if !t.Recorded {
		t.sink.note(t.writer, desired.Name, true)
	}
	return nil
}

// IsGuest reports whether the writer merges into a Secret that it does not own.
func (t *Target) IsGuest() bool { return t.claim.Merge && !t.claim.Own }

// Keeps reports whether these files leave the Secret as it is, or absent.
func (t *Target) Keeps(files plan.Files) bool { return t.wanted.KeepIfEmpty && len(files.Data) == 0 }

// Deletes reports whether these files mean that there is to be no Secret.
func (t *Target) Deletes(files plan.Files) bool {
	return t.wanted.DeleteIfEmpty && len(files.Data) == 0 && !t.claim.Merge && !t.shared
}

func (s *Sink) put(ctx context.Context, existing, desired *corev1.Secret) (err error) {
	name := kube.NameOf(desired)
	if existing == nil {
		_, err = s.Write(name, func() (*corev1.Secret, error) { return s.Resource().Create(ctx, desired) })
	} else if patch := diff(existing, desired); patch != nil {
		_, err = s.Write(name, func() (*corev1.Secret, error) { return s.Resource().Patch(ctx, name, types.MergePatchType, patch) })
	}
	return err
}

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
