package externalsecret

import "reflect"

// Shapes returns the type of each kind's whole spec, for tools that check one
// field by field. The CRDs list few fields, so that none is pruned.
func Shapes() map[string]reflect.Type {
	type wholeStore struct {
		storeSpec
		Provider struct {
			AWS        awsProvider        `json:"aws"`
			Vault      vaultProvider      `json:"vault"`
			OpenBao    vaultProvider      `json:"openBao"`
			Azure      azureProvider      `json:"azurekv"`
			GCP        gcpProvider        `json:"gcpsm"`
			Kubernetes kubernetesProvider `json:"kubernetes"`
			Fake       fakeProvider       `json:"fake"`
		} `json:"provider"`
	}
	type wholeCopies struct {
		clusterExternalSecretSpec
		ExternalSecretSpec externalSecretSpec `json:"externalSecretSpec"`
	}
	return map[string]reflect.Type{
		externalSecretKind: reflect.TypeFor[externalSecretSpec](), "ClusterExternalSecret": reflect.TypeFor[wholeCopies](),
		storeKind: reflect.TypeFor[wholeStore](), clusterStoreKind: reflect.TypeFor[wholeStore](),
	}
}
