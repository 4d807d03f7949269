package integration

import (
	"testing"

	"cistern.dev/cistern/test/rig"
)

func TestExternalSecretRefreshPolicies(t *testing.T) {
	r := newESORig(t)
	const always = `windows: [{schedule: "* * * * *", duration: 1h}]`
	r.aws.Put("v", "1")
	r.aws.Put("slow", "1")
	consumers := map[string]rig.Object{}
	for name, spec := range map[string]string{
		"periodic": "refreshPolicy: Periodic", "allowed": "syncWindows: {kind: allow, " + always + "}",
		"once": "refreshPolicy: CreatedOnce", "zero": "refreshInterval: 0s", "on-change": "refreshPolicy: OnChange",
		"denied": "syncWindows: {kind: deny, " + always + "}", "immutable": "target: {immutable: true}",
		"seed": "refreshPolicy: CreatedOnce, target: {creationPolicy: Orphan}",
	} {
		consumers[name] = r.consumer(name, esoKey("v")+", "+spec)
	}
	consumers["hourly"] = r.consumer("hourly", esoKey("slow")+", refreshInterval: 1h")
	late := r.consumer("late", esoKey("late")+", refreshInterval: 0s")
	controller := r.start()
	for _, consumer := range consumers {
		consumer.AwaitReady()
	}
	late.AwaitProblem(esoFailed)
	r.aws.Put("late", "at last")
	r.secret("late").Await("k", "at last")

	hold := func(value string, names ...string) {
		t.Helper()
		for _, name := range names {
			rig.Check(t, r.secret(name).Holds("k", value))
		}
	}
	r.aws.Put("v", "2")
	r.secret("periodic").Await("k", "2")
	r.secret("allowed").Await("k", "2")
	r.awaitStatus(consumers["immutable"], "conditions", "keeps older values")
	consumers["immutable"].AwaitReady()
	r.Proxy.Settle()
	controller.Stop()
	r.start()
	if writes := r.Proxy.Settle().Writes(); len(writes) > 0 {
		t.Errorf("a restart wrote %v", writes)
	}
	hold("1", "once", "zero", "on-change", "denied", "immutable")

	r.aws.Put("slow", "2")
	for _, name := range []string{"once", "zero", "on-change", "denied", "hourly"} {
		consumers[name].Patch(`{"metadata":{"annotations":{"force-sync":"now"}}}`)
	}
	for _, name := range []string{"on-change", "denied", "hourly"} {
		r.secret(name).Await("k", "2")
	}
	r.Proxy.Settle()
	hold("1", "once", "zero")

	// What is made once is made again if it is lost or edited, unless it is an orphan.
	r.secret("seed").Put("k", "rotated by its user")
	r.secret("once").Delete()
	r.secret("zero").Put("k", "edited")
	r.secret("immutable").Delete()
	for _, name := range []string{"once", "zero", "immutable"} {
		r.secret(name).Await("k", "2")
	}

	r.Object(esoAPI, "ClusterSecretStore", "", "aws").Delete()
	consumers["periodic"].AwaitProblem(esoFailed, "no ClusterSecretStore")
	r.Proxy.Settle()
	consumers["once"].AwaitReady()
	hold("rotated by its user", "seed")
	r.secret("once").Delete()
	consumers["once"].AwaitProblem(esoFailed, "no ClusterSecretStore")
}

func TestExternalSecretCreationAndDeletionPolicies(t *testing.T) {
	r := newESORig(t)
	r.aws.Put("v", "1")
	r.aws.Put("stays", "s")
	r.aws.Tag("v", map[string]string{"set": "a"})
	r.secret("merge").Put("theirs", "kept")
	consumers := map[string]rig.Object{}
	for name, target := range map[string]string{
		"owner": "creationPolicy: Owner", "orphan": "creationPolicy: Orphan", "none": "creationPolicy: None",
		"merge": "creationPolicy: Merge, deletionPolicy: Merge", "either": "creationPolicy: CreateOrMerge",
		"delete": "deletionPolicy: Delete, template: {data: {t: '{{ .k }}'}}",
	} {
		consumers[name] = r.consumer(name, esoKey("v")+", target: {"+target+"}")
	}
	consumers["found"] = r.consumer("found", "dataFrom: [{find: {tags: {set: a}}}]")
	waiting := r.consumer("waiting", esoKey("stays")+", refreshPolicy: CreatedOnce, target: {creationPolicy: Merge}")
	consumers["owner"].Patch(`{"metadata":{"labels":{"team":"shop"},"annotations":{"note":"n"}}}`)
	r.start()
	for _, consumer := range consumers {
		consumer.AwaitReady()
	}
	owned := r.secret("owner").Await("k", "1")
	if len(owned.OwnerReferences) != 1 || owned.Labels["team"] != "shop" || owned.Annotations["note"] != "n" || r.status(consumers["owner"], "binding", "name") != "owner" {
		t.Errorf("the owned Secret has %+v", owned.ObjectMeta)
	}
	for _, name := range []string{"orphan", "either"} {
		if owners := r.secret(name).Await("k", "1").OwnerReferences; len(owners) > 0 {
			t.Errorf("%s is owned by %v", name, owners)
		}
	}
	r.secret("merge").Await("k", "1", "theirs", "kept")
	r.secret("delete").Await("t", "1")
	r.wantNoSecret("none")

	r.awaitStatus(waiting, "conditions", "SecretMissing")
	r.wantNoSecret("waiting")
	for range 2 {
		r.secret("waiting").Put("theirs", "new")
		r.secret("waiting").Await("k", "s", "theirs", "new")
		r.awaitStatus(waiting, "conditions", "SecretSynced")
		r.secret("waiting").Delete()
		r.awaitStatus(waiting, "conditions", "SecretMissing")
	}

	consumers["owner"].Patch(`{"spec":{"target":{"name":"renamed"}}}`)
	r.secret("renamed").Await("k", "1")
	r.secret("owner").AwaitGone()

	r.aws.Delete("v")
	consumers["owner"].AwaitProblem(esoFailed)
	r.awaitStatus(consumers["found"], "conditions", "retained")
	r.awaitStatus(consumers["delete"], "conditions", "SecretDeleted")
	r.secret("delete").AwaitGone()
	r.secret("merge").Await("theirs", "kept")
	rig.Check(t, r.secret("renamed").Holds("k", "1"))
	rig.Check(t, r.secret("found").Holds("v", "1"))

	r.aws.Put("v", "back")
	r.secret("delete").Await("t", "back")
}
