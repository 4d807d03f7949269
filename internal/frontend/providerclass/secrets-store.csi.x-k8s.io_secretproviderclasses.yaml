apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: secretproviderclasses.secrets-store.csi.x-k8s.io
spec:
  group: secrets-store.csi.x-k8s.io
  scope: Namespaced
  names:
    kind: SecretProviderClass
    listKind: SecretProviderClassList
    plural: secretproviderclasses
    singular: secretproviderclass
  versions:
    - name: v1
      served: true
      storage: true
      schema: &schema
        openAPIV3Schema:
          description: Values of a store that pods mount as files, each pod reading as its own service account.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What to read, and from where.
              type: object
              properties:
                provider:
                  description: One of azure, aws, gcp and vault.
                  type: string
                parameters:
                  description: The store, the identity and the files, in the provider's own terms.
                  type: object
                  additionalProperties: {type: string}
                secretObjects:
                  description: Secrets to make of the files, for as long as a pod mounts them.
                  type: array
                  items:
                    type: object
                    properties:
                      secretName:
                        description: The Secret's name.
                        type: string
                      type:
                        description: The Secret's type.
                        type: string
                      labels:
                        description: Labels for the Secret.
                        type: object
                        additionalProperties: {type: string}
                      annotations:
                        description: Annotations for the Secret.
                        type: object
                        additionalProperties: {type: string}
                      data:
                        description: The Secret's keys.
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              description: The key in the Secret.
                              type: string
                            objectName:
                              description: The path of the file in the volume.
                              type: string
            status:
              description: Always empty. A class's faults are told in Events.
              type: object
    - name: v1alpha1
      served: true
      storage: false
      deprecated: true
      schema: *schema
