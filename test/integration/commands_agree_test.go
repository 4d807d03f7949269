package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cistern.dev/cistern/internal/cli"
	"cistern.dev/cistern/test/cluster"
	"cistern.dev/cistern/test/kubelet"
	"cistern.dev/cistern/test/rig"
)

// inProcess runs a command that takes nothing from its environment. Its error has all that it printed.
func inProcess(stdin string, args ...string) (stdout string, _ error) {
	stdout, stderr, err := inProcessWhole(stdin, args...)
	if err != nil {
		err = fmt.Errorf("%w: %s%s", err, stdout, stderr)
	}
	return stdout, err
}

func inProcessWhole(stdin string, args ...string) (stdout, stderr string, err error) {
	var out, said bytes.Buffer
	command := cli.Root()
	command.SetIn(strings.NewReader(stdin))
	command.SetOut(&out)
	command.SetErr(&said)
	command.SetArgs(args)
	err = command.Execute()
	return out.String(), said.String(), err
}

func TestCheckAgreesWithTheAPIServer(t *testing.T) {
	r := rig.New(t)
	const (
		one   = "store: {name: s}, sources: [{key: a, name: a}], "
		key   = "{name: n, key: k}"
		vault = "vault: {address: 'https://v', "
		azure = "azureKeyVault: {url: 'https://a.vault.azure.net', "
		gcp   = "gcpSecretManager: {project: p, "
		aws   = "awsSecretsManager: {region: eu-west-1, "
		role  = "roleARN: 'arn:aws:iam::123456789012:role/r'"
	)
	type verdict struct {
		spec    string
		refusal error
	}
	all, cases := "", map[string]verdict{}
	for kind, specs := range map[string][]string{
		"SecretBundle": {
			one, "sources: [{key: a, name: a}]", "sources: [{key: a, name: a, store: {name: s}}]", "store: {name: s}", "store: {name: s}, sources: []",
			"store: {name: s}, sources: [{name: a}]", "store: {name: s}, sources: [{extract: a, find: {}}]", "store: {name: s}, sources: [{find: {}}]",
			"store: {name: s}, sources: [{find: {}, version: '1'}]", "store: {name: s}, sources: [{key: a, name: a, rename: [{from: a}]}]",
			"store: {name: s}, sources: [{key: a, name: a, version: 1}]", "store: {name: s}, sources: [{key: y, name: a}]", "store: {name: s}, sources: [{key: 'y', name: 2024-01-02}]",
			"store: {name: s}, sources: [{extract: a, optional: yes}]", "store: {name: s}, sources: [{extract: a, optional: 'true'}]",
			"store: {name: s}, sources: [{extract: a, decode: base64}]", "store: {name: s}, sources: [{extract: ''}]", "store: {name: s}, sources: {extract: a}",
			one + "volume: {defaultMode: 0440}", one + "deliverAs: [Volume], volume: {defaultMode: 0440}", one + "deliverAs: [Volume], volume: {defaultMode: 640}",
			one + "deliverAs: [Volume], secret: {name: b}", one + "deliverAs: [Secret, Secret]", one + "secret: {name: B}", one + "secret: {naem: b}",
			one + "secret: {type: kubernetes.io/service-account-token}", one + "secret: {immutable: true, ownership: Merge}", one + "secret: {immutable: false, ownership: Merge}",
			one + "restart: [{kind: Deployment, name: a}, {kind: Deployment, name: a}]", one + "restart: [{kind: Deployment, name: a}, {kind: DaemonSet, name: a}]",
		},
		"Store": {
			"", aws + "}", aws + "}, " + gcp + "}", "awsSecretsManager: {region: Ireland}", aws + "}, refreshInterval: 500ms", aws + "}, refreshInterval: 1h30m", aws + "}, refreshInterval: 1d",
			aws + "}, requestsPerSecond: 0", aws + "}, requestsPerSecond: 1.5", aws + "}, allow: []",
			aws + "accessKey: {id: " + key + ", secret: " + key + "}, serviceAccount: {name: a}}", aws + "serviceAccount: {name: a}}",
			aws + "assumeRoles: [{roleARN: reader}]}", aws + "assumeRoles: [{" + role + ", transitiveTagKeys: [a]}]}", aws + "assumeRoles: [{" + role + "}]}",
			vault + "auth: {token: " + key + "}}", vault + "auth: {}}", vault + "auth: {token: " + key + ", mount: m}}", vault + "auth: {cert: {}}}", vault + "kvVersion: 3, auth: {token: " + key + "}}",
			vault + "mount: /, auth: {token: " + key + "}}", vault + "ca: {}, auth: {token: " + key + "}}", vault + "ca: {secret: " + key + "}, auth: {jwt: {token: " + key + "}}}",
			vault + "auth: {jwt: {}}}", "vault: {address: vault.example.com, auth: {token: " + key + "}}",
			azure + "clientSecret: " + key + "}", azure + "clientID: c, clientSecret: " + key + "}", azure + "managedIdentity: true, serviceAccount: {name: a}}",
			azure + "managedIdentity: false, serviceAccount: {name: a}}", azure + "tenantID: 'a b'}", "azureKeyVault: {url: 'https://a/b'}",
			gcp + "location: global}", gcp + "location: europe-west1, key: " + key + "}", gcp + "key: " + key + ", serviceAccount: {name: a}}", gcp + "impersonate: nobody}",
			gcp + "serviceAccount: {name: a, provider: p}}", "gcpSecretManager: {project: My Project}",
			"kubernetes: {namespace: a}", "kubernetes: {namespace: a, kubeconfig: " + key + "}",
		},
	} {
		for _, spec := range specs {
			name := fmt.Sprint("case-", len(cases))
			manifest := fmt.Sprintf("---\napiVersion: cistern.dev/v1\nkind: %s\nmetadata: {name: %s, namespace: %s}\nspec: {%s}\n", kind, name, r.Home, spec)
			refusal := r.Client.Create(t.Context(), rig.Must(cluster.Parse(manifest))(t)[0], client.DryRunAll, client.FieldValidation("Strict"))
			all, cases[name] = all+manifest, verdict{spec, refusal}
		}
	}
	report, _ := inProcess(all, "check", "-")
	refused := 0
	for name, c := range cases {
		offline := regexp.MustCompile(`error: \w+ \S+/` + name + `: .*`).FindString(report)
		if (c.refusal == nil) != (offline == "") || strings.Contains(offline, "a bug") {
			t.Errorf("%s:\nthe API server says %v\ncheck says %q", c.spec, c.refusal, offline)
		}
		if c.refusal != nil {
			refused++
		}
	}
	wantCount(t, "refused", refused, 40, len(cases)-10)
}

func TestCheckPassesTheExamples(t *testing.T) {
	t.Parallel()
	rig.Must(inProcess("", "check", "--strict", filepath.Join("..", "..", "examples")))(t)
}

func TestConvertedClassMountsTheSameFiles(t *testing.T) {
	c := newClassRig(t, rig.New(t))
	c.vault.Put("password", "hunter-1\n", nil)
	c.vault.Put("blob", "AP8=", nil)
	c.class("web", "azure", nil, azureParameters(`array:
  - "{objectName: password, objectType: secret, objectAlias: db/password, filePermission: '0600'}"
  - "{objectName: blob, objectType: secret, objectEncoding: base64}"`)...)
	class := rig.Must(json.Marshal(rig.Must(c.Object(classVersion, "SecretProviderClass", c.shop, "web").Get())(t)))(t)
	c.Apply(c.shop, rig.Must(inProcess(string(class), "convert", "-", "--service-account", kubelet.Account))(t))

	c.Hub(serveClasses)
	node := c.Node("a")
	for name, pod := range map[string]*kubelet.Pod{"class": node.Run(c.shop, "old", kubelet.Class("web")), "bundle": node.Run(c.shop, "new", kubelet.Bundle("web"))} {
		if err := pod.Holds("db/password", "hunter-1\n", "blob", "\x00\xff"); err != nil {
			t.Errorf("the %s: %v", name, err)
		}
	}

	kubeconfig := kubeconfigOf(c.Rig)
	c.Bundle(c.shop, "web").AwaitReady()
	for object, pod := range map[string]string{"spc/web": "Pod old", "bundle/web": "Pod new"} {
		tree := rig.Must(inProcess("", "explain", object, "-n", c.shop, "--kubeconfig", kubeconfig, "--controller-timeout=1m"))(t)
		if !strings.Contains(tree, "mounted by 1 pod") || !strings.Contains(tree, pod) || !strings.Contains(tree, "✓ pem/secret/password") || strings.Contains(tree, "hunter") {
			t.Errorf("explain %s says:\n%s", object, tree)
		}
	}
}
