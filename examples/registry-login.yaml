# An image pull Secret, from a JSON value with a user and a password. It uses the store of aws.yaml.
apiVersion: cistern.dev/v1
kind: SecretBundle
metadata: {name: registry, namespace: shop}
spec:
  store: {kind: ClusterStore, name: aws}
  sources:
    - extract: shared/registry
  templateOnly: true
  template:
    .dockerconfigjson: '{{ dockerConfigJson "registry.example.com" .user .password }}'
  secret:
    type: kubernetes.io/dockerconfigjson
