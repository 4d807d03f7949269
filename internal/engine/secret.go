package engine

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/kube"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/sink/kubesecret"
)

// A change is what a Secret should hold, beside what it holds.
type change struct {
	kubesecret.Delivery
	before, after digest
	// whole says that none of the files is missing before it.
	whole bool
}

func (c *consumer) writeSecret(ctx context.Context, object *frontend.Object, wanted plan.Plan, outcome *plan.Outcome) error {
	if wanted.Refresh.Settled && wanted.Secret.Unguarded {
		outcome.Secret = wanted.Secret.Name
		return nil
	}
	// An object that was served before may well have a Secret that is no output yet.
	thorough := c.collided || c.revision == 0 && object.Reported()
	target, err := c.engine.secrets.Open(ctx, ownerOf(object), object.Namespace, wanted.Secret, thorough)
	if err != nil {
		return err
	}
	next, err := c.prepare(target, wanted)
	if err == nil {
		err = c.checkVolume(wanted, next.Files)
	}
	if err != nil {
		if target.Existing == nil {
			return err
		}
		return c.rideOut(err, wanted)
	}
	if target.Recorded && c.revision < target.Record.Revision && target.Record.Revision < next.Notes.Revision {
		if err := c.confirm(ctx, object); err != nil {
			return err
		}
	}
	if !c.owned() {
		return plan.ErrPending
	}
	if err := c.enroll(ctx, object, wanted, target, next); err != nil {
		return err
	}
	if err := target.Write(ctx, next.Delivery); err != nil {
		c.collided = true
		return c.awaitSecret(target, wanted.Secret.Name, err)
	}
	if target.Keeps(next.Files) {
		return nil
	}
	c.hold(next.Files, next.after)
	c.revision, c.collided = next.Notes.Revision, false
	outcome.Keys, outcome.Revision, outcome.Guest = len(next.Files.Data), c.revision, target.IsGuest()
	if outcome.Deleted = target.Deletes(next.Files); !outcome.Deleted {
		outcome.Secret, outcome.Delivered = wanted.Secret.Name, target.Existing == nil || next.before != next.after
	}
	if outcome.Delivered {
		c.engine.Log.Debug("delivered", "object", c.id(), "secret", outcome.Secret, "revision", c.revision)
	}
	return nil
}

// confirm goes before overwriting what another replica wrote, which may have come
// from a version of the object that the watch here has yet to show.
func (c *consumer) confirm(ctx context.Context, object *frontend.Object) error {
	objects := c.kind.current()
	if objects == nil {
		return plan.ErrPending
	}
	latest, err := objects.Resource().Get(ctx, c.name)
	if apierrors.IsNotFound(err) || err == nil && (latest.UID != object.UID || latest.Generation != object.Generation) {
		return plan.ErrPending // the watch wakes the consumer
	}
	return err
}

// prepare returns what the Secret should hold. It reads nothing if what is there
// can be shown to be right.
func (c *consumer) prepare(target *kubesecret.Target, wanted plan.Plan) (next change, err error) {
	present, whole := target.Files()
	held, witness := digestOf(present), wanted.Refresh.Witness
	revision := max(target.Record.Revision, wanted.Refresh.Revision, c.revision)
	// ours says that the latest revision is the one that this replica knows.
	ours := c.revision == revision && revision > 0
	next = change{kubesecret.Delivery{Files: present, Notes: target.Record.Notes, Alive: c.isAlive}, held, held, whole}
	next.Notes.Revision = max(revision, 1)
	if whole && (wanted.Refresh.Settled && (!ours || held == c.content) || witness != nil && witness.Verify(present, target.Record.Proof)) {
		return next, nil
	}

	if next.Files, next.Notes.Members, err = c.render(wanted.Content, target.Record.Members); err != nil {
		return next, err
	}
	next.after = digestOf(next.Files)
	if !ours && next.after != held && c.fenced < revision && readsStores(wanted.Content) {
		// Another replica may have had newer values than those cached here.
		c.fenced = revision
		c.readAfresh(target.SeenAt())
		return c.prepare(target, wanted)
	}
	if ours && next.after != c.content || !ours && next.after != held {
		next.Notes.Revision = revision + 1
	}
	if next.Notes.Proof = ""; witness != nil {
		next.Notes.Proof = witness.Sign(next.Files)
	}
	return next, nil
}

func readsStores(content *plan.Content) bool {
	return len(content.Sources) == 0 || slices.ContainsFunc(content.Sources, func(source plan.Source) bool { return source.Store != nil })
}

// isAlive takes a writer that cannot be looked for just now to be alive.
func (c *consumer) isAlive(writer kubesecret.Writer) bool {
	kind := c.engine.kinds[writer.Kind]
	if kind == nil {
		return false
	}
	if c.snapshot().served(kind, kube.Name{Namespace: writer.Namespace, Name: writer.Name}) != nil {
		return true
	}
	_, err := kind.objects(c.engine.ctx, writer.Namespace)
	return err != nil && !errors.Is(err, kube.ErrAbsent)
}

// awaitSecret watches a Secret that is in the way, or missing, until that changes.
func (c *consumer) awaitSecret(target *kubesecret.Target, name string, cause error) error {
	switch plan.AsProblem(cause).Reason {
	case plan.SecretConflict, plan.SecretImmutable, plan.SecretMissing, plan.NotAllowed:
	default:
		return cause
	}
	id := kube.Name{Namespace: c.name.Namespace, Name: name}
	version, err := kube.Refer(c.observer, c.engine.secrets.Resource(), id,
		func(watched *kube.Mirror[*corev1.Secret]) (string, error) {
			return kube.VersionOf(watched.Get(id)), nil
		}, equal)
	if err == nil && version != kube.VersionOf(target.Existing) {
		return kubesecret.ErrBehind
	}
	return cause
}
