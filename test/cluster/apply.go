package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cistern.dev/cistern/test/programs"
)

// Parse returns the objects of a YAML file.
func Parse(manifests string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for documents := yaml.NewYAMLReader(bufio.NewReader(strings.NewReader(manifests))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		object := &unstructured.Unstructured{}
		if err := errors.Join(err, yaml.Unmarshal(document, &object.Object)); err != nil {
			return nil, fmt.Errorf("%w in:\n%s", err, document)
		}
		if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}

// Apply applies manifests on the server's side. An object that needs a namespace
// and has none gets this one. A kind whose CRD is new is waited for.
func Apply(ctx context.Context, to client.Client, namespace, manifests string) error {
	objects, err := Parse(manifests)
	if err != nil {
		return err
	}
	for _, object := range objects {
		var namespaced bool
		_ = programs.Await(30*time.Second, func() error {
			if namespaced, err = to.IsObjectNamespaced(object); meta.IsNoMatchError(err) {
				return err
			}
			return nil
		})
		if namespaced && object.GetNamespace() == "" {
			object.SetNamespace(namespace)
		}
		if err == nil {
			err = to.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test"), client.ForceOwnership)
		}
		if err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}
