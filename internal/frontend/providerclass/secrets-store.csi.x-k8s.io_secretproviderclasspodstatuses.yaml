apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: secretproviderclasspodstatuses.secrets-store.csi.x-k8s.io
spec:
  group: secrets-store.csi.x-k8s.io
  scope: Namespaced
  names:
    kind: SecretProviderClassPodStatus
    listKind: SecretProviderClassPodStatusList
    plural: secretproviderclasspodstatuses
    singular: secretproviderclasspodstatus
  versions:
    - name: v1
      served: true
      storage: true
      schema: &schema
        openAPIV3Schema:
          description: The record that one pod has mounted one class.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            status:
              description: What the pod has.
              type: object
              properties:
                podName:
                  description: The pod's name.
                  type: string
                secretProviderClassName:
                  description: The class's name.
                  type: string
                mounted:
                  description: Whether the pod has got its files.
                  type: boolean
                targetPath:
                  description: Where the volume is on the node.
                  type: string
                objects:
                  description: The values in the volume.
                  type: array
                  items:
                    type: object
                    properties:
                      id:
                        description: The value, in the provider's own terms.
                        type: string
                      version:
                        description: The store's name for the version that the pod has.
                        type: string
    - name: v1alpha1
      served: true
      storage: false
      deprecated: true
      schema: *schema
