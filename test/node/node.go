//go:build linux

// Package node runs a whole Kubernetes cluster of one node, with real pods,
// without Docker and without a trace on the host. It needs root and cgroup v1.
// Services work; there is no cluster DNS, and no way to pull an image.
package node

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"cistern.dev/cistern/test/programs"
)

const (
	// Name is the name of the Node.
	Name = "node"
	// Kubeconfig is a file whose user has every right.
	Kubeconfig = dir + "/admin.kubeconfig"
	// PauseImage must be among the images given to Start, and wait until it is told to stop.
	PauseImage = "localhost/probe:e2e"

	// The files in config name these too.
	address          = "10.200.0.1"
	containerdSocket = "/run/containerd/containerd.sock"

	services         = "10.96.0.0/16"
	apiServerService = "10.96.0.1"
	patience         = 3 * time.Minute
)

//go:embed config
var config embed.FS

// A Node is the programs of a cluster. They end when the function given to Isolate returns.
type Node struct {
	client    kubernetes.Interface
	processes map[string]*programs.Process
}

// Start returns once pods can run. It works only inside Isolate. The images are
// the paths of OCI archives.
func Start(images ...string) (*Node, error) {
	if os.Getpid() != 1 || os.Getenv(roleVariable) == "" {
		return nil, errors.New("a node starts only inside Isolate")
	}
	if err := errors.Join(os.CopyFS(dir, config), writeCredentials()); err != nil {
		return nil, err
	}
	admin, err := clientcmd.BuildConfigFromFlags("", Kubeconfig)
	if err != nil {
		return nil, err
	}
	admin.QPS = -1
	n := &Node{client: kubernetes.NewForConfigOrDie(admin), processes: map[string]*programs.Process{}}
	for _, step := range []func() error{
		n.startAPIServer,
		func() error { return n.startContainerd(images) },
		func() error { return programs.Await(patience, n.apiServerReady) },
		n.startTheRest,
		func() error { return programs.Await(patience, n.ready) },
	} {
		if err := step(); err != nil {
			return nil, fmt.Errorf("the node did not start: %w\n%s", err, n.Logs(15))
		}
	}
	return n, nil
}

func (n *Node) start(program string, args ...string) error {
	process, err := programs.Start(program, nil, args...)
	if err == nil {
		n.processes[program] = process
	}
	return err
}

func (n *Node) startAPIServer() error {
	return errors.Join(
		n.start("etcd", "--data-dir="+file("etcd"), "--unsafe-no-fsync", "--log-level=error"),
		n.start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--advertise-address="+address,
			"--tls-cert-file="+file("tls.crt"), "--tls-private-key-file="+file("tls.key"),
			"--token-auth-file="+file("tokens.csv"), "--authorization-mode=Node,RBAC",
			// Some distributions switch the second on, and it asks more of a controller's RBAC.
			"--enable-admission-plugins=NodeRestriction,OwnerReferencesPermissionEnforcement",
			"--service-account-key-file="+file("sa.key"), "--service-account-signing-key-file="+file("sa.key"),
			"--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range="+services,
			"--allow-privileged", "--kubelet-preferred-address-types=InternalIP"))
}

func (n *Node) startContainerd(images []string) error {
	if err := n.start("containerd", "--config="+file("config/containerd.toml")); err != nil {
		return fmt.Errorf("%w; .ci/e2e-packages installs it", err)
	}
	err := programs.Await(patience, func() error {
		_, err := os.Stat(containerdSocket)
		return err
	})
	for _, image := range images {
		err = errors.Join(err, run("ctr", "--address="+containerdSocket, "--namespace=k8s.io", "images", "import", image))
	}
	return err
}

func (n *Node) startTheRest() error {
	alone := []string{"--kubeconfig=" + Kubeconfig, "--leader-elect=false", "--secure-port=0"}
	return errors.Join(
		n.start("kubelet", "--config="+file("config/kubelet.yaml"), "--kubeconfig="+file("kubelet.kubeconfig"), "--node-ip="+address),
		n.start("kube-scheduler", alone...),
		n.start("kube-controller-manager", append(alone, "--root-ca-file="+file("tls.crt"), "--controller-start-interval=0",
			"--kube-api-qps=200", "--kube-api-burst=400", "--flex-volume-plugin-dir="+file("flex"))...),
		n.start("kube-proxy", "--config="+file("config/kube-proxy.yaml")))
}

func (n *Node) apiServerReady() error {
	return n.client.CoreV1().RESTClient().Get().AbsPath("/readyz").Do(context.Background()).Error()
}

func (n *Node) ready() error {
	node, err := n.client.CoreV1().Nodes().Get(context.Background(), Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	if !slices.ContainsFunc(node.Status.Conditions, isReady) || len(node.Spec.Taints) > 0 {
		return fmt.Errorf("it has the taints %v and the conditions %v", node.Spec.Taints, node.Status.Conditions)
	}
	return nil
}

// Logs returns the last lines that each program printed.
func (n *Node) Logs(lines int) string {
	var logs strings.Builder
	for program, process := range n.processes {
		all := slices.Collect(strings.Lines(process.Output()))
		fmt.Fprintf(&logs, "--- %s\n%s", program, strings.Join(all[max(0, len(all)-lines):], ""))
	}
	return logs.String()
}

func run(program string, args ...string) error {
	if output, err := exec.CommandContext(context.Background(), program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, output)
	}
	return nil
}
