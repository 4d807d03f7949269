---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: stores.cistern.dev
spec:
  group: cistern.dev
  names:
    categories:
    - cistern
    kind: Store
    listKind: StoreList
    plural: stores
    singular: store
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A Store is a place that the bundles of its own namespace read
          values from.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Where the store is, and as whom to read it.
            properties:
              awsParameterStore:
                description: Reads from AWS Systems Manager Parameter Store.
                type: object
              awsSecretsManager:
                description: Reads from AWS Secrets Manager.
                type: object
              azureKeyVault:
                description: Reads from Azure Key Vault.
                type: object
              gcpSecretManager:
                description: Reads from Google Secret Manager.
                type: object
              kubernetes:
                description: Reads the Secrets of another namespace or cluster.
                type: object
              refreshInterval:
                default: 1m
                description: How often each value in use is read, however many bundles
                  use it.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: give a duration of at least a second, such as 30s, 5m or
                    24h
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    >= duration('1s')
              requestsPerSecond:
                description: |-
                  The most calls a second that the whole installation makes to this vault or
                  account. The default suits the backend.
                format: int32
                minimum: 1
                type: integer
              vault:
                description: Reads from a key/value engine of Vault or OpenBao.
                type: object
            type: object
            x-kubernetes-validations:
            - message: set exactly one of awsSecretsManager, awsParameterStore, azureKeyVault,
                gcpSecretManager, vault and kubernetes
              rule: '[has(self.awsSecretsManager), has(self.awsParameterStore), has(self.azureKeyVault),
                has(self.gcpSecretManager), has(self.vault), has(self.kubernetes)].exists_one(set,
                set)'
          status:
            default:
              observedGeneration: -1
            description: The store's health.
            properties:
              conditions:
                description: |-
                  Ready says whether the store can be read. Stretched is there while its
                  budget cannot meet the refresh interval.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation that the conditions are about.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
