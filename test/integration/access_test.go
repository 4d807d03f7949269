package integration

import (
	"fmt"
	"testing"

	"cistern.dev/cistern/test/rig"
	"cistern.dev/cistern/test/vault"
)

func TestAllowRules(t *testing.T) {
	s := newShop(t)
	own, theirs := "teams/"+s.ns+"/db", "teams/blog/db"
	s.aws.Put(own, "mine")
	s.aws.Put(theirs, "theirs")
	s.Store("", "aws").Patch(`{"spec":{"allow":null}}`)
	s.Start()
	mine := s.bundle("mine", "sources: [{key: a, name: "+own+"}]")
	mine.AwaitProblem("NotAllowed", "spec.sources[0]", "spec.allow")
	wantCount(t, "store calls for a name that is not allowed", s.aws.Calls(), 0, 0)

	s.Store("", "aws").Patch(`{"spec":{"allow":[
		{"namespaceSelector":{"matchLabels":{"tier":"prod"}},"names":["teams/{namespace}/*"]},
		{"namespaceSelector":{"matchLabels":{"tier":"blog"}},"names":["teams/blog/*"]}]}}`)
	namespace := s.Object("v1", "Namespace", "", s.ns)
	namespace.Patch(`{"metadata":{"labels":{"tier":"prod"}}}`)
	mine.AwaitReady()

	// The other team's value is in the cache, under the same identity.
	blog := s.Namespace("blog", "tier", "blog")
	s.Apply(blog, bundleYAML("db", "sources: [{key: a, name: "+theirs+"}]"))
	s.Secret(blog, "db").Await("a", "theirs")
	for i, name := range []string{theirs, "teams/" + s.ns + "/../blog/db", s.aws.ARN(theirs)} {
		s.bundle(fmt.Sprint("escape-", i), "sources: [{key: a, name: '"+name+"'}]").AwaitProblem("NotAllowed")
	}
	s.bundle("find", `sources: [{find: {}, rename: [{from: /, to: _}]}]`)
	s.secret("find").Await("teams_"+s.ns+"_db", "mine")

	namespace.Patch(`{"metadata":{"labels":{"tier":null}}}`)
	mine.AwaitProblem("NotAllowed")
	s.Bundle(s.ns, "find").AwaitProblem("NotAllowed")
	rig.Check(t, s.secret("mine").Holds("a", "mine"))
}

func TestTenantsIdentities(t *testing.T) {
	s := newShop(t)
	s.aws.Put("a", "first")
	server := startVault(t)
	rig.Check(t, server.Put("shop/db", vault.Object{"v": "of the shop"}))
	blog := s.Namespace("blog")
	store := func(namespace, name, spec string) rig.Object {
		s.Apply(namespace, fmt.Sprintf("{apiVersion: cistern.dev/v1, kind: Store, metadata: {name: %s}, spec: {%s}}", name, spec))
		s.Apply(namespace, bundleYAML(name, "store: {name: "+name+"}", "sources: [{key: a, name: shop/db, property: v}]"))
		return s.Store(namespace, name)
	}
	vaultWith := func(token string) string {
		return fmt.Sprintf("vault: {address: %q, mount: secret, auth: {token: {name: vault, key: token%s}}}", server.URL, token)
	}
	s.secret("vault").Put("token", rig.Must(server.Token("secret/data/shop/*"))(t)+"\r\n")
	s.Secret(blog, "vault").Put("token", rig.Must(server.Token("secret/data/blog/*"))(t))
	controller := s.Start()

	store(s.ns, "own", vaultWith("")).AwaitReady()
	s.secret("own").Await("a", "of the shop")
	store(blog, "own", vaultWith(""))
	s.Bundle(blog, "own").AwaitProblem("PermissionDenied")
	s.Store(blog, "own").AwaitProblem("PermissionDenied")
	store(blog, "reaching", vaultWith(", namespace: "+s.ns)).AwaitProblem("NotAllowed", "spec.vault.auth.token.namespace")
	s.Bundle(blog, "reaching").AwaitProblem("NotAllowed", `Store "reaching"`)

	s.Secret(blog, "vault").Put("token", "wrong")
	s.Store(blog, "own").AwaitProblem("BadCredentials")
	s.Bundle(blog, "own").AwaitProblem("BadCredentials")
	s.Secret(blog, "vault").Put("token", rig.Must(server.Token("secret/data/*"))(t))
	s.Secret(blog, "own").Await("a", "of the shop")

	borrower := store(blog, "borrower", "awsSecretsManager: {region: eu-west-1}")
	borrower.AwaitProblem("NotAllowed", "--lend-identity")
	s.Bundle(blog, "borrower").AwaitProblem("NotAllowed", "--lend-identity")
	wantCount(t, "calls with the controller's identity", s.aws.Calls(), 0, 0)

	controller.Stop()
	s.aws.Put("shop/db", `{"v":"lent"}`)
	s.Start("--lend-identity", "--tenant-endpoints=https://vault.example.com")
	s.Secret(blog, "borrower").Await("a", "lent")
	s.Bundle(s.ns, "own").AwaitProblem("NotAllowed", "--tenant-endpoints")
}
