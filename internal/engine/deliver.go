package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"cistern.dev/cistern/internal/frontend"
	"cistern.dev/cistern/internal/kube"
	"cistern.dev/cistern/internal/plan"
	"cistern.dev/cistern/internal/sink/kubesecret"
)

// deliver makes a plan's files, and puts them where they belong: all, or nothing.
func (c *consumer) deliver(ctx context.Context, object *frontend.Object, wanted plan.Plan, outcome *plan.Outcome) error {
	c.heedToken(wanted.Refresh.Token)
	if wanted.Volume != nil && c.engine.SawVolume != nil {
		c.engine.SawVolume()
	}
	keep := ""
	var err error
	if wanted.Secret == nil {
		err = c.renderOnly(wanted, outcome)
	} else {
		keep = wanted.Secret.Name
		err = c.writeSecret(ctx, object, wanted, outcome)
	}
	if err != nil {
		return err
	}
	c.notBefore = time.Time{}
	if err := c.engine.secrets.Release(ctx, ownerOf(object), object.Namespace, keep); err != nil {
		return err
	}
	return c.staleness()
}

func (c *consumer) staleness() error {
	if stale := c.reader.Stale(); stale != nil {
		return plan.Problemf(plan.Stale, "", "the delivered values have not been read for long: %v", stale).Curef("see the store's status")
	}
	return nil
}

// heedToken asks for fresh values if the token has changed. After a restart the
// values are fresh anyway.
func (c *consumer) heedToken(token string) {
	if c.token != nil && *c.token != token {
		c.readAfresh(time.Now())
	}
	c.token = &token
}

func (c *consumer) readAfresh(since time.Time) {
	if since.After(c.notBefore) {
		c.notBefore = since
	}
	c.reader.Begin(c.notBefore)
}

// renderOnly tells whether content that goes into no Secret can be made.
func (c *consumer) renderOnly(wanted plan.Plan, outcome *plan.Outcome) error {
	if wanted.Refresh.Settled {
		return nil
	}
	files, selected, err := c.render(wanted.Content, c.members)
	if err == nil {
		err = c.checkVolume(wanted, files)
	}
	if err != nil {
		return c.rideOut(err, wanted)
	}
	c.members = selected
	before := c.content
	if c.hold(files); c.revision > 0 && c.content != before {
		c.revision++
	}
	c.revision = max(c.revision, wanted.Refresh.Revision, 1)
	outcome.Keys, outcome.Revision = len(files.Data), c.revision
	return nil
}

// checkVolume keeps a status from saying that files can be mounted when they cannot.
func (c *consumer) checkVolume(wanted plan.Plan, files plan.Files) (err error) {
	if wanted.Volume != nil {
		_, err = wanted.Volume.Lay(files, c.values(nil))
	}
	return err
}

// rideOut leaves a status alone while the store is down and the output is not
// yet stale: the store's own status tells of that, once.
func (c *consumer) rideOut(err error, wanted plan.Plan) error {
	reason := plan.AsProblem(err).Reason
	if wanted.Refresh.Ready && (reason == plan.StoreUnavailable || reason == plan.StoreThrottled) && c.reader.Stale() == nil {
		return plan.ErrPending
	}
	return err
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
	delivery, err := c.prepare(target, wanted)
	if err == nil {
		err = c.checkVolume(wanted, delivery.Files)
	}
	if err != nil {
		if target.Existing == nil {
			return err
		}
		return c.rideOut(err, wanted)
	}
	if target.Recorded && c.revision < target.Record.Revision && target.Record.Revision < delivery.Notes.Revision {
		if err := c.confirm(ctx, object); err != nil {
			return err
		}
	}
	if !c.owned() {
		return plan.ErrPending
	}
	if err := c.enroll(ctx, object, wanted, target, delivery.Files); err != nil {
		return err
	}
	if err := target.Write(ctx, delivery); err != nil {
		c.collided = true
		return c.awaitSecret(target, wanted.Secret.Name, err)
	}
	if target.Keeps(delivery.Files) {
		return nil
	}
	previous, _ := target.Files()
	c.hold(delivery.Files)
	c.revision, c.collided = delivery.Notes.Revision, false
	outcome.Keys, outcome.Revision, outcome.Guest = len(delivery.Files.Data), c.revision, target.IsGuest()
	if outcome.Deleted = target.Deletes(delivery.Files); !outcome.Deleted {
		outcome.Secret, outcome.Delivered = wanted.Secret.Name, target.Existing == nil || digest(previous) != c.content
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
func (c *consumer) prepare(target *kubesecret.Target, wanted plan.Plan) (delivery kubesecret.Delivery, err error) {
	present, whole := target.Files()
	held, witness := digest(present), wanted.Refresh.Witness
	revision := max(target.Record.Revision, wanted.Refresh.Revision, c.revision)
	// ours says that the latest revision is the one that this replica knows.
	ours := c.revision == revision && revision > 0
	delivery = kubesecret.Delivery{Files: present, Notes: target.Record.Notes, Alive: c.isAlive}
	delivery.Notes.Revision = max(revision, 1)
	if whole && (wanted.Refresh.Settled && (!ours || held == c.content) || witness != nil && witness.Verify(present, target.Record.Proof)) {
		return delivery, nil
	}

	if delivery.Files, delivery.Notes.Members, err = c.render(wanted.Content, target.Record.Members); err != nil {
		return delivery, err
	}
	content := digest(delivery.Files)
	if !ours && content != held && c.fenced < revision && readsStores(wanted.Content) {
		// Another replica may have had newer values than those cached here.
		c.fenced = revision
		c.readAfresh(target.SeenAt())
		return c.prepare(target, wanted)
	}
	if ours && content != c.content || !ours && content != held {
		delivery.Notes.Revision = revision + 1
	}
	if delivery.Notes.Proof = ""; witness != nil {
		delivery.Notes.Proof = witness.Sign(delivery.Files)
	}
	return delivery, nil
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
	versionOf := func(secret *corev1.Secret) string {
		if secret == nil {
			return ""
		}
		return secret.ResourceVersion
	}
	id := kube.Name{Namespace: c.name.Namespace, Name: name}
	version, err := kube.Refer(c.observer, c.engine.secrets.Resource(), id,
		func(watched *kube.Mirror[*corev1.Secret]) (string, error) { return versionOf(watched.Get(id)), nil }, equal)
	if err == nil && version != versionOf(target.Existing) {
		return kubesecret.ErrBehind
	}
	return cause
}

// digest stays in memory: it is an unkeyed hash of values.
func digest(files plan.Files) [sha256.Size]byte {
	hash := sha256.New()
	for _, key := range slices.Sorted(maps.Keys(files.Data)) {
		value := files.Data[key]
		_, _ = fmt.Fprintf(hash, "%q%d:", key, value.Len())
		_, _ = io.WriteString(hash, value.Text())
	}
	return [sha256.Size]byte(hash.Sum(nil))
}
