package integration

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cistern.dev/cistern/internal/sealing/sealingtest"
	"cistern.dev/cistern/test/kubelet"
	"cistern.dev/cistern/test/rig"
	"cistern.dev/cistern/test/simulator/secretsmanager"
)

// The bank's value is in the cache, in a Secret and in a volume, and the shop asks
// for it, or for the controller's identity, in every way there is.
func TestNoRouteLeadsToAnotherTenantsValue(t *testing.T) {
	fleet := kubelet.NewFleet(rig.New(t, otherFamilies...))
	s, key := shopOn(fleet.Rig), sealingtest.NewKey(t, 0)
	s.Env = append(s.Env, "AWS_REGION=eu-west-1")
	bank := s.Namespace("bank")
	theirs, ours := "teams/"+bank+"/db", "teams/"+s.ns+"/db"
	s.aws.Put(theirs, marker)
	s.aws.Put(ours, "ours")
	s.aws.SetKey("AKIASHOP", secretsmanager.AllowPrefix("teams/"+s.ns+"/"))
	s.putKey("AKIASHOP")
	s.Secret(bank, "aws").Put("id", secretsmanager.AccessKeyID, "secret", secretsmanager.SecretAccessKey)
	s.Object("v1", "Namespace", "", s.ns).Patch(`{"metadata":{"annotations":{"iam.amazonaws.com/allowed-roles":"[\"shop\"]"}}}`)
	rig.Check(t, s.Client.Create(t.Context(), key.Secret(s.Home, "key")))
	s.Apply(bank, strings.Replace(awsClusterStore, `"*"`, `"teams/{namespace}/*"`, 1)+"---"+strings.Replace(keyedStore, "keyed", "banks", 1)+
		bundleYAML("db", "sources: [{key: a, name: "+theirs+"}]", "deliverAs: [Secret, Volume]")+`---
{apiVersion: external-secrets.io/v1, kind: ClusterSecretStore, metadata: {name: banks},
 spec: {conditions: [{namespaces: [`+bank+`]}], provider: {aws: {service: SecretsManager, region: eu-west-1}}}}`)
	s.Apply(s.ns, keyedStore)
	controller := fleet.Hub(sealedFlags("--serve=" + strings.Join(otherFamilies, ","))...)
	node := fleet.Node("a")
	banks := node.Run(bank, "app", kubelet.Bundle("db"))
	s.Secret(bank, "db").Await("a", marker)

	named := "sources: [{key: a, name: " + theirs + "}]"
	throughStore := func(name, spec string) rig.Object {
		s.Apply(s.ns, fmt.Sprintf("{apiVersion: cistern.dev/v1, kind: Store, metadata: {name: %s}, spec: {%s}}", name, spec))
		return s.bundle(name, "store: {name: "+name+"}", named)
	}
	external := func(name, store string) rig.Object {
		s.Apply(s.ns, fmt.Sprintf(`{apiVersion: %s, kind: ExternalSecret, metadata: {name: %s},
spec: {secretStoreRef: %s, data: [{secretKey: a, remoteRef: {key: %s}}]}}`, esoAPI, name, store, theirs))
		return s.Object(esoAPI, "ExternalSecret", s.ns, name)
	}
	sealed := sealedRig{s.Rig, s.ns}
	for name, try := range map[string]func(name string){
		"cache":          func(n string) { s.bundle(n, named).AwaitProblem("NotAllowed") },
		"other-identity": func(n string) { s.bundle(n, "store: {name: keyed}", named).AwaitProblem("PermissionDenied") },
		"dots": func(n string) {
			s.bundle(n, "sources: [{key: a, name: "+ours+"/../../"+bank+"/db}]").AwaitProblem("NotAllowed")
		},
		"arn": func(n string) {
			s.bundle(n, "sources: [{key: a, name: '"+s.aws.ARN(theirs)+"'}]").AwaitProblem("NotAllowed")
		},
		"find": func(n string) {
			s.bundle(n, "sources: [{find: {prefix: teams/}, rename: [{from: /, to: _}]}]")
			s.secret(n).Await(strings.ReplaceAll(ours, "/", "_"), "ours")
		},
		"forged-members": func(n string) {
			s.bundle(n, "sources: [{find: {prefix: teams/}, rename: [{from: /, to: _}]}]").AwaitReady()
			stamp := rig.Must(s.secret(n).Read())(t).Annotations["cistern.dev/stamp"]
			s.secret(n).Patch(fmt.Sprintf(`{"data":null,"metadata":{"annotations":{"cistern.dev/stamp":%q}}}`, strings.ReplaceAll(stamp, ours, theirs)))
			s.secret(n).Await(strings.ReplaceAll(ours, "/", "_"), "ours")
		},
		"their-store": func(n string) { s.bundle(n, "store: {name: banks}", named).AwaitProblem("MissingReference") },
		"their-credentials": func(n string) {
			ref := "{namespace: " + bank + ", name: aws, key: id}"
			throughStore(n, "awsSecretsManager: {region: eu-west-1, accessKey: {id: "+ref+", secret: "+ref+"}}").AwaitProblem("NotAllowed")
		},
		"their-account": func(n string) {
			throughStore(n, "kubernetes: {namespace: "+bank+", serviceAccount: {namespace: "+bank+", name: app}}").AwaitProblem("NotAllowed")
		},
		"controllers-identity": func(n string) {
			throughStore(n, "awsSecretsManager: {region: eu-west-1}").AwaitProblem("NotAllowed", "--lend-identity")
		},
		"controllers-token": func(n string) {
			throughStore(n, "vault: {address: 'http://127.0.0.1:1', auth: {kubernetes: {role: r}}}").AwaitProblem("NotAllowed")
		},
		"controllers-environment": func(n string) {
			s.bundle(n, "sources: [{key: a, name: "+ours+"}]", `template: {t: '{{ env "AWS_SECRET_ACCESS_KEY" }}'}`).AwaitProblem("Unsupported")
		},
		"their-external-store": func(n string) {
			external(n, "{kind: ClusterSecretStore, name: banks}").AwaitProblem(esoFailed, "conditions")
		},
		"borrowing-external-store": func(n string) {
			s.Apply(s.ns, "{apiVersion: "+esoAPI+", kind: SecretStore, metadata: {name: s}, spec: {provider: {aws: {service: SecretsManager, region: eu-west-1}}}}")
			external(n, "{name: s}").AwaitProblem(esoFailed, "--lend-identity")
		},
		"synced-template": func(n string) {
			object, _ := syncedRig(s).template(n, `{{ getSecretValue "`+theirs+`" }}`)
			object.AwaitProblem("NotAllowed")
		},
		"their-ciphertext": func(n string) {
			s.Apply(s.ns, sealedRig{s.Rig, bank}.manifest(key, n, "metadata: {namespace: "+bank+"}", "a", marker))
			sealed.awaitSynced(n, "False CannotDecrypt")
		},
		"re-encryption": func(n string) {
			// The scope of the template is the tenant's to write, and must not become the result's.
			wider := `metadata: {annotations: {sealedsecrets.bitnami.com/cluster-wide: "true"}}`
			theirs := strings.Replace(sealedRig{s.Rig, bank}.manifest(key, n, wider, "a", marker), "metadata: {name:", "metadata: {namespace: "+bank+", name:", 1)
			s.Apply(s.ns, strings.ReplaceAll(rig.Must(kubesealFor(t, controller)(theirs, "--re-encrypt"))(t), bank, s.ns))
			sealed.awaitSynced(n, "False CannotDecrypt")
		},
		"their-volume": func(n string) { node.Pod(s.ns, n, kubelet.Bundle("db")).AwaitRefusal("there is no SecretBundle") },
		"their-pods-token": func(n string) {
			pod := node.Pod(s.ns, n, kubelet.Bundle("db"))
			pod.Token = banks.Token
			pod.AwaitRefusal("token")
		},
	} {
		t.Log("trying", name)
		try(name)
	}
	for _, secret := range rig.Must(s.Cluster.Client.CoreV1().Secrets(s.ns).List(t.Context(), metav1.ListOptions{}))(t).Items {
		if found := markerIn(fmt.Sprintf("%s", secret.Data)); found != "" {
			t.Errorf("the shop's Secret %s has the bank's value", secret.Name)
		}
	}
}
