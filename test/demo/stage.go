package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cistern.dev/cistern/test/cluster"
	"cistern.dev/cistern/test/programs"
	"cistern.dev/cistern/test/vault"
)

const namespace = "shop"

// A stage is the servers that the demo runs on.
type stage struct {
	binary     string
	kubeconfig string
	cluster    *cluster.Cluster
	vault      *vault.Server
	controller *programs.Process
	cleanups   []func()

	// delivered counts, after each step, the values that Secrets have been seen to hold.
	delivered []int
	seen      map[string]bool
}

func (s *stage) build(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "cistern-demo")
	if err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, func() { _ = os.RemoveAll(dir) })
	if s.cluster, err = cluster.Start(); err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, s.cluster.Stop)
	if s.vault, err = vault.Start(); err != nil {
		return err
	}
	s.cleanups = append(s.cleanups, s.vault.Stop)
	s.kubeconfig = filepath.Join(dir, "kubeconfig")
	return errors.Join(ctx.Err(), cluster.WriteKubeconfig(s.cluster.Config, s.kubeconfig))
}

func (s *stage) clear() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

func (s *stage) put(i int, value string) error {
	return s.vault.Put(fmt.Sprint("shared/value", i), vault.Object{"password": value})
}

const storeManifests = `
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: vault, namespace: default}, stringData: {token: %q}}
---
apiVersion: cistern.dev/v1
kind: ClusterStore
metadata: {name: vault}
spec:
  vault:
    address: %s
    mount: secret
    auth: {token: {namespace: default, name: vault, key: token}}
  refreshInterval: %v
  allow: [{namespaceSelector: {}, names: ["shared/*"]}]
`

const bundleManifest = `---
apiVersion: cistern.dev/v1
kind: SecretBundle
metadata: {name: app-%d}
spec:
  store: {kind: ClusterStore, name: vault}
  sources: [%s]
`

func (s *stage) populate(ctx context.Context) error {
	crds, err := exec.CommandContext(ctx, s.binary, "crds").Output()
	if err != nil {
		return fmt.Errorf("%s crds: %w", s.binary, err)
	}
	token, err := s.vault.Token("secret/*")
	if err != nil {
		return err
	}
	var sources []string
	for i := range values {
		if err := s.put(i, "first"); err != nil {
			return err
		}
		sources = append(sources, fmt.Sprintf("{key: key%d, name: shared/value%[1]d, property: password}", i))
	}
	manifests := fmt.Appendf(crds, storeManifests, token, s.vault.URL, interval)
	for i := range bundles {
		manifests = fmt.Appendf(manifests, bundleManifest, i, strings.Join(sources, ", "))
	}
	admin, err := client.New(s.cluster.Config, client.Options{})
	if err != nil {
		return err
	}
	return cluster.Apply(ctx, admin, namespace, string(manifests))
}

func (s *stage) startController() (err error) {
	env := []string{"KUBECONFIG=" + s.kubeconfig, "AWS_EC2_METADATA_DISABLED=true"}
	if s.controller, err = programs.Start(s.binary, env, "controller", "--metrics-addr=127.0.0.1:0"); err == nil {
		s.cleanups = append(s.cleanups, s.controller.Kill)
	}
	return err
}

// awaitDelivery draws a bar until every Secret has the value under the key.
func (s *stage) awaitDelivery(ctx context.Context, key, value string) error {
	if s.seen == nil {
		s.seen = map[string]bool{}
	}
	defer fmt.Println()
	for deadline, drawn := time.Now().Add(3*time.Minute), -1; time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
		secrets, err := s.cluster.Client.CoreV1().Secrets(namespace).List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		done := 0
		for _, secret := range secrets.Items {
			for name, held := range secret.Data {
				s.seen[secret.Name+"/"+name+"="+string(held)] = true
			}
			if string(secret.Data[key]) == value {
				done++
			}
		}
		if done != drawn {
			fmt.Printf("\r  [%-40s] %d/%d Secrets", strings.Repeat("#", 40*done/bundles), done, bundles)
		}
		if drawn = done; done == bundles {
			s.delivered = append(s.delivered, len(s.seen))
			return nil
		}
	}
	return fmt.Errorf("the Secrets were not delivered; the controller said:\n%s", s.controller.Output())
}

func (s *stage) instructions() string {
	return fmt.Sprintf(`  export KUBECONFIG=%s VAULT_ADDR=%s VAULT_TOKEN=%s
  export PATH=%[4]s/bin:%[4]s/.tools/bin:$PATH
  cistern status -A
  cistern explain bundle/app-0 -n shop
  vault kv put secret/shared/value3 password=third
  kubectl get secret app-0 -n shop -o go-template='{{ .data.key3 | base64decode }}'
`, s.kubeconfig, s.vault.URL, s.vault.RootToken, programs.Root())
}
