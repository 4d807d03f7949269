package integration

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cistern.dev/cistern/internal/sealing/sealingtest"
	"cistern.dev/cistern/test/kubelet"
	"cistern.dev/cistern/test/rig"
)

// marker is in every value and credential of the test.
const marker = "Pl4nted5ecretMark3r"

// markerIn returns the form in which text shows the marker, at any offset, or "".
func markerIn(text string) string {
	forms := []string{marker, strings.ToUpper(marker), hex.EncodeToString([]byte(marker))}
	for offset := range 3 {
		forms = append(forms, base64.RawStdEncoding.EncodeToString([]byte(marker[offset:]))[:16])
	}
	for _, form := range forms {
		if at := strings.Index(text, form); at >= 0 {
			return text[max(0, at-200):min(len(text), at+40)]
		}
	}
	return ""
}

// indiscreetStore fails with a status, and quotes the whole request.
func indiscreetStore(t *testing.T, status int) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		said := fmt.Sprint(marker, request.Header, string(body))
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(map[string][]string{"errors": {said}, "data": {said}})
	}))
	t.Cleanup(server.Close)
	return server.URL
}

const indiscreetPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: indiscreet}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]}
  validations: [{expression: "object.metadata.name != 'vetoed'", messageExpression: "'no: ' + string(object.data.a)", reason: Forbidden}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: indiscreet}
spec: {policyName: indiscreet, validationActions: [Deny]}
`

// failInEveryWay makes objects that each fail with the marker in hand, and returns how many.
func failInEveryWay(t *testing.T, s shop, key sealingtest.Key) (failing int) {
	s.aws.Put("text", marker+" \xff")
	s.aws.Put("cut", `{"a":"`+marker)
	s.aws.Put("json", `{"a":"`+marker+`","n":{"deep":["`+marker+`"]}}`)
	s.secret("login").Put("token", marker, "broken", "{"+marker, "template", "{{ "+marker+" }}")
	apply := func(manifest string, args ...any) {
		failing++
		s.Apply(s.ns, fmt.Sprintf(manifest, args...))
	}
	const text = "sources: [{key: a, name: text}]"
	for i, spec := range [][]string{
		{"sources: [{extract: text}]"}, {"sources: [{extract: cut}]"}, {"sources: [{extract: json, property: a}]"},
		{"sources: [{key: a, name: json, property: n.deep.7}]"}, {"sources: [{key: a, name: text, decode: Hex}]"},
		{"sources: [{key: .dockerconfigjson, name: text}]", "secret: {type: kubernetes.io/dockerconfigjson}"},
		{text, "secret: {name: vetoed}"},
	} {
		apply("%s", bundleYAML(fmt.Sprint("spec-", i), spec...))
	}
	for i, action := range []string{
		"fail .a", "index . .a", "range .a }}{{ end", ".a.b", "fromYaml (print `{` .a)", "b64dec .a", "regexMatch (print `(` .a) ``", "toDate `2006` .a",
		"semver .a", "pkcs12key .a", "jwkPublicKeyPem .a", "filterCertChain .a .a", "urlParse (print `:` .a)", "until .a", "decryptAES .a .a",
	} {
		apply("%s", bundleYAML(fmt.Sprint("template-", i), text, "template: {t: '{{ "+action+" }}'}"))
	}

	const login = "{name: login, key: token}"
	stores := []string{
		"kubernetes: {namespace: x, kubeconfig: {name: login, key: broken}}",
		"vault: {address: 'https://127.0.0.1:1', mount: m, ca: {secret: " + login + "}, auth: {token: " + login + "}}",
	}
	for _, status := range []int{http.StatusOK, http.StatusBadRequest, http.StatusForbidden, http.StatusInternalServerError} {
		stores = append(stores, fmt.Sprintf("vault: {address: %q, mount: m, auth: {appRole: {roleID: %s, secretID: %[2]s}}}", indiscreetStore(t, status), login))
	}
	for i, spec := range stores {
		apply("{apiVersion: cistern.dev/v1, kind: Store, metadata: {name: store-%d}, spec: {%s}}", i, spec)
		apply("%s", bundleYAML(fmt.Sprint("store-", i), fmt.Sprintf("store: {name: store-%d}", i), text))
	}

	s.Apply("", "{apiVersion: external-secrets.io/v1, kind: ClusterSecretStore, metadata: {name: aws}, spec: {provider: {aws: {service: SecretsManager, region: eu-west-1}}}}")
	for i, template := range []string{
		"metadata: {labels: {l: '{{ .a }}'}}", "templateFrom: [{literal: '{{ .a }}'}]", "templateFrom: [{literal: '{{ quote .a }}: x'}]",
		"templateFrom: [{secret: {name: login, items: [{key: template}]}}]",
	} {
		apply(`{apiVersion: external-secrets.io/v1, kind: ExternalSecret, metadata: {name: external-%d},
spec: {%s, data: [{secretKey: a, remoteRef: {key: text}}], target: {template: {%s}}}}`, i, esoStore, template)
	}
	for i, data := range []string{"dataFrom: {secretRef: {name: cut}}", `data: [{name: a, valueFrom: {template: '{{ getSecretValue (getSecretValue "json") }}'}}]`} {
		apply(`{apiVersion: secrets.contentful.com/v1, kind: SyncedSecret, metadata: {name: synced-%d}, spec: {IAMRole: "", %s}}`, i, data)
	}
	apply("%s", sealedRig{s.Rig, s.ns}.manifest(key, "sealed", `data: {t: '{{ fromJson .a }}'}`, "a", marker))
	return failing
}

func TestNoErrorPathLeaks(t *testing.T) {
	t.Parallel()
	fleet := kubelet.NewFleet(rig.Bare(t))
	fleet.InstallCRDs(otherFamilies...)
	s, key := shopOn(fleet.Rig), sealingtest.NewKey(t, 0)
	s.Env = append(s.Env, "AWS_REGION=eu-west-1")
	s.Apply("", awsClusterStore+"---"+indiscreetPolicy)
	rig.Check(t, s.Client.Create(t.Context(), key.Secret(s.Home, "key")))
	failing := failInEveryWay(t, s, key)
	sound := s.bundle("sound", "sources: [{extract: json}]", "deliverAs: [Secret, Volume]")

	controller := fleet.Hub(sealedFlags("--serve="+strings.Join(otherFamilies, ","), "--log-level=debug", "--kube-log-level=99")...)
	node := fleet.Node("a", "--log-level=debug")
	node.Run(s.ns, "app", kubelet.Bundle("sound"))
	sound.AwaitReady()
	s.Eventually(func() error {
		count := func(labels ...string) int { return int(controller.Metric("cistern_objects", labels...)) }
		if failed := count() - count(`state="Ready"`) - count(`state="Pending"`); failed != failing {
			return fmt.Errorf("%d of %d objects have failed", failed, failing)
		}
		return nil
	})
	s.Bundle(s.ns, "spec-6").AwaitProblem("APIError", "no: [redacted]")

	told := map[string]string{
		"the controller's log": controller.Output(), "the controller's metrics": rig.Must(controller.Get("/metrics"))(t),
		"the agent's log": node.Agent.Output(), "the agent's metrics": rig.Must(node.Agent.Get("/metrics"))(t),
	}
	for kind, version := range map[string]string{
		"Event": "v1", "Secret": "v1", "SecretBundle": "cistern.dev/v1", "Store": "cistern.dev/v1", "ExternalSecret": esoAPI,
		"SealedSecret": "bitnami.com/v1alpha1", "SyncedSecret": "secrets.contentful.com/v1",
	} {
		list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": version, "kind": kind + "List"}}
		rig.Check(t, s.Client.List(t.Context(), list, client.InNamespace(s.ns)))
		for _, object := range list.Items {
			delete(object.Object, "data")
			told[kind+" "+object.GetName()] = fmt.Sprint(object.Object)
		}
	}
	for where, text := range told {
		if found := markerIn(text); found != "" {
			t.Errorf("%s shows a value: %s", where, found)
		}
	}
	var delivered corev1.Secret
	rig.Check(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: s.ns, Name: "sound"}, &delivered))
	if markerIn(string(rig.Must(json.Marshal(delivered))(t))) == "" {
		t.Error("the search does not find the value where it belongs")
	}
}
