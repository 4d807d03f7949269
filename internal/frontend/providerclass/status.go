package providerclass

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"cistern.dev/cistern/internal/frontend"
)

const nodeLabel = "internal.secrets-store.csi.k8s.io/node-name"

type mountStatus struct {
	PodName   string          `json:"podName"`
	ClassName string          `json:"secretProviderClassName"`
	Mounted   bool            `json:"mounted"`
	Target    string          `json:"targetPath"`
	Objects   []objectVersion `json:"objects,omitempty"`
}

type objectVersion struct {
	ID      string `json:"id"`
	Version string `json:"version,omitempty"`
}

// podStatus belongs to the pod, and so goes with it.
func podStatus(mount frontend.Mounted) *frontend.Object {
	status := mountStatus{PodName: mount.Pod, ClassName: mount.Object, Mounted: true, Target: mount.Target}
	for _, version := range mount.Versions {
		status.Objects = append(status.Objects, objectVersion(version))
	}
	object := &frontend.Object{
		TypeMeta: metav1.TypeMeta{APIVersion: group + "/v1", Kind: "SecretProviderClassPodStatus"},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: mount.Namespace, Name: mount.Pod + "-" + mount.Namespace + "-" + mount.Object,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: mount.Pod, UID: types.UID(mount.PodUID)}},
		},
	}
	// A node's name may be longer than a label can be.
	if len(content.IsLabelValue(mount.Node)) == 0 {
		object.Labels = map[string]string{nodeLabel: mount.Node}
	}
	object.Status, _ = json.Marshal(status) // plain data
	return object
}
