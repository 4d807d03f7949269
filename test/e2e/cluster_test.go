//go:build e2e && linux

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"cistern.dev/cistern/test/e2e/probe/report"
	"cistern.dev/cistern/test/programs"
)

const (
	// patience only ends a test that has failed.
	patience = 2 * time.Minute

	home = "cistern-e2e"
	shop = "e2e-shop"

	controllers = "app.kubernetes.io/component=controller"
	agents      = "app.kubernetes.io/component=agent"
)

// A cluster is what the steps share. T is that of the step under way.
type cluster struct {
	*testing.T
	client kubernetes.Interface
	dir    string
	// history is each set of files that the first pod must have seen, and no other.
	history []string
}

func connect(t *testing.T) *cluster {
	c := &cluster{T: t, dir: t.TempDir()}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	c.check(err)
	config.QPS, config.Timeout = -1, 20*time.Second
	c.client, err = kubernetes.NewForConfig(config)
	c.check(err)
	return c
}

func (c *cluster) check(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) eventually(check func() error) {
	c.Helper()
	c.check(programs.Await(patience, func() error {
		err := check()
		if err != nil {
			time.Sleep(200 * time.Millisecond) // the cluster has better uses for the CPU
		}
		return err
	}))
}

func (c *cluster) try(input, program string, args ...string) (string, error) {
	path, err := programs.Find(program)
	if err != nil {
		return "", err
	}
	var output, complaints bytes.Buffer
	command := exec.CommandContext(context.Background(), path, args...)
	command.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + c.dir}
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(input), &output, &complaints
	if err := command.Run(); err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, &output, &complaints)
	}
	return output.String(), nil
}

func (c *cluster) run(input, program string, args ...string) string {
	c.Helper()
	output, err := c.try(input, program, args...)
	c.check(err)
	return output
}

func (c *cluster) kubectl(namespace string, args ...string) string {
	c.Helper()
	return c.run("", "kubectl", append([]string{"--namespace=" + namespace}, args...)...)
}

func (c *cluster) apply(namespace, manifests string) {
	c.Helper()
	c.run(manifests, "kubectl", "apply", "--server-side", "--namespace="+namespace, "--filename=-")
}

// helm installs or upgrades the release, and waits until all its pods are new and ready.
func (c *cluster) helm(settings ...string) {
	c.Helper()
	args := []string{"upgrade", "--install", "cistern", filepath.Join(programs.Root(), "deploy", "chart"), "--namespace=" + home, "--values=testdata/values.yaml"}
	for _, setting := range settings {
		args = append(args, "--set-string="+setting)
	}
	c.run("", "helm", args...)
	for _, workload := range []string{"deployment/cistern", "daemonset/cistern-agent"} {
		c.kubectl(home, "rollout", "status", workload, "--timeout="+patience.String())
	}
}

func (c *cluster) pods(namespace, selector string) []corev1.Pod {
	c.Helper()
	list, err := c.client.CoreV1().Pods(namespace).List(context.Background(), metav1.ListOptions{LabelSelector: selector})
	c.check(err)
	return list.Items
}

// awaitPods waits until there are just so many, all of them ready.
func (c *cluster) awaitPods(namespace, selector string, count int) (pods []corev1.Pod) {
	c.Helper()
	c.eventually(func() error {
		if pods = c.pods(namespace, selector); len(pods) != count || slices.ContainsFunc(pods, isUnready) {
			return fmt.Errorf("%d pods have %s, and not just %d that are ready", len(pods), selector, count)
		}
		return nil
	})
	return pods
}

func isUnready(pod corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// reader is a pod that is not root, and mounts a volume with these attributes.
func reader(name, driver, attributes string) string {
	return fmt.Sprintf(`
---
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec:
  securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 2000}
  containers:
    - {name: probe, image: "localhost/probe:e2e", args: [/values], volumeMounts: [{name: values, mountPath: /values}]}
  volumes:
    - {name: values, csi: {driver: %s, readOnly: true, volumeAttributes: {%s}}}
`, name, driver, attributes)
}

func bundleReader(name, bundle string) string {
	return reader(name, "csi.cistern.dev", "bundle: "+bundle)
}

func (c *cluster) probe(pod string) (found report.Report, err error) {
	body, err := c.client.CoreV1().Pods(shop).ProxyGet("http", pod, "8080", "/", nil).DoRaw(context.Background())
	if err != nil {
		return found, fmt.Errorf("asking the pod %s: %w", pod, err)
	}
	return found, json.Unmarshal(body, &found)
}

// awaitFiles waits until a pod sees the last of these sets, and fails unless it
// has seen just these: never one that was empty, mixed or old.
func (c *cluster) awaitFiles(pod string, history ...string) (found report.Report) {
	c.Helper()
	c.eventually(func() (err error) {
		if found, err = c.probe(pod); err == nil && found.History[len(found.History)-1] != history[len(history)-1] {
			err = fmt.Errorf("the pod %s has seen %q, want %q", pod, found.History, history)
		}
		return err
	})
	if !slices.Equal(found.History, history) {
		c.Fatalf("the pod %s has seen %q, want %q", pod, found.History, history)
	}
	return found
}

// awaitRefusal waits until an Event says why a pod does not start.
func (c *cluster) awaitRefusal(namespace, pod, cause string) {
	c.Helper()
	c.eventually(func() error {
		events, err := c.client.CoreV1().Events(namespace).List(c.Context(), metav1.ListOptions{FieldSelector: "reason=FailedMount,involvedObject.name=" + pod})
		c.check(err)
		var messages []string
		for _, event := range events.Items {
			if messages = append(messages, event.Message); strings.Contains(event.Message, cause) {
				c.Logf("%s: %s", pod, event.Message)
				return nil
			}
		}
		return fmt.Errorf("no Event of the pod %s says %q: %q", pod, cause, messages)
	})
	waiting, err := c.client.CoreV1().Pods(namespace).Get(c.Context(), pod, metav1.GetOptions{})
	if c.check(err); waiting.Status.Phase != corev1.PodPending {
		c.Fatalf("the pod %s is %s without its files", pod, waiting.Status.Phase)
	}
}

func (c *cluster) awaitSecret(name, password string) (secret *corev1.Secret) {
	c.Helper()
	c.eventually(func() (err error) {
		if secret, err = c.client.CoreV1().Secrets(shop).Get(c.Context(), name, metav1.GetOptions{}); err == nil && string(secret.Data["password"]) != password {
			err = fmt.Errorf("the Secret %s has %q, want the password %q", name, secret.Data, password)
		}
		return err
	})
	return secret
}

// logs returns what the pods with some labels have printed.
func (c *cluster) logs(namespace, selector string) string {
	var all strings.Builder
	for _, pod := range c.pods(namespace, selector) {
		printed, _ := c.client.CoreV1().Pods(namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(context.Background()) // it may not run
		fmt.Fprintf(&all, "--- %s\n%s", pod.Name, printed)
	}
	return all.String()
}

// describe tells what someone would look at after a failure.
func (c *cluster) describe() {
	for _, args := range [][]string{{"pods,secretbundles,clusterstores", "--output=wide"}, {"events", "--field-selector=type=Warning"}} {
		output, err := c.try("", "kubectl", append([]string{"get", "--all-namespaces"}, args...)...)
		c.Log("\n", output, err)
	}
	c.Log("\n", c.logs(home, "app.kubernetes.io/name=cistern"))
}
