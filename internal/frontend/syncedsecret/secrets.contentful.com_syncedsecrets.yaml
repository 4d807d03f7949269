apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: syncedsecrets.secrets.contentful.com
spec:
  group: secrets.contentful.com
  names: {kind: SyncedSecret, listKind: SyncedSecretList, plural: syncedsecrets, singular: syncedsecret}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Values of AWS Secrets Manager, for the Secret of the same name.
          type: object
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                IAMRole:
                  description: The name or ARN of the role to read as. Without one, the controller reads as itself.
                  type: string
                AWSAccountID:
                  description: Reads as the role secret-syncer of this account, in place of IAMRole.
                  type: string
                dataFrom:
                  description: A JSON object whose members become keys.
                  type: object
                  properties:
                    secretRef:
                      type: object
                      required: [name]
                      properties:
                        name: {type: string}
                data:
                  description: Single keys. A later one wins over an earlier one, and over dataFrom.
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name:
                        description: The key in the Secret.
                        type: string
                      value:
                        description: The value, spelt out.
                        type: string
                      valueFrom:
                        type: object
                        properties:
                          secretRef:
                            description: A secret's whole value.
                            type: object
                            required: [name]
                            properties:
                              name: {type: string}
                          secretKeyRef:
                            description: One member of a secret's JSON object.
                            type: object
                            required: [key, name]
                            properties:
                              name: {type: string}
                              key: {type: string}
                          template:
                            description: A Go template, with .Secrets, filterByTagKey, getSecretValue, getSecretValueMap, base64 and indent.
                            type: string
                secretMetadata:
                  description: The Secret's labels and annotations. Its name and namespace are always the SyncedSecret's.
                  type: object
                  properties:
                    labels: {type: object, additionalProperties: {type: string}}
                    annotations: {type: object, additionalProperties: {type: string}}
                    name: {type: string}
                    namespace: {type: string}
                    creationTimestamp: {type: string, format: date-time}
            status:
              type: object
              # The default is how the controller tells that the status can hold conditions.
              default: {observedGeneration: -1}
              properties:
                observedGeneration:
                  description: The generation that the conditions are about.
                  type: integer
                  format: int64
                  default: -1
                currentVersionID:
                  description: Counts the changes of the Secret's content. It is 0 until the first delivery.
                  type: string
                generatedSecretHash:
                  description: Never set.
                  type: string
                conditions:
                  description: Ready says whether the Secret holds the values, and if not, why.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
