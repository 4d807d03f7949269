apiVersion: cistern.dev/v1
kind: ClusterStore
metadata: {name: e2e}
spec:
  vault: {address: "VAULT", auth: {kubernetes: {role: cistern}}}
  refreshInterval: 1s
  allow: [{namespaceSelector: {}, names: ["teams/{namespace}/*"]}]
---
apiVersion: cistern.dev/v1
kind: SecretBundle
metadata: {name: db}
spec:
  store: {kind: ClusterStore, name: e2e}
  sources: [{extract: teams/e2e-shop/db}]
  deliverAs: [Volume]
  volume: {defaultMode: 0400}
---
apiVersion: cistern.dev/v1
kind: SecretBundle
metadata: {name: mail}
spec:
  store: {kind: ClusterStore, name: e2e}
  sources: [{extract: teams/e2e-shop/mail}]
  restart: [{kind: Deployment, name: mailer}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mailer}
spec:
  selector: {matchLabels: {app: mailer}}
  template:
    metadata: {labels: {app: mailer}}
    spec:
      containers:
        - name: probe
          image: localhost/probe:e2e
          args: [/none]
          env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: mail, key: password}}}]
---
apiVersion: secrets-store.csi.x-k8s.io/v1
kind: SecretProviderClass
metadata: {name: legacy}
spec:
  provider: vault
  parameters:
    vaultAddress: "VAULT"
    roleName: default
    objects: |
      - {objectName: password, secretPath: secret/data/teams/e2e-shop/legacy, secretKey: password}
  secretObjects:
    - {secretName: legacy, type: Opaque, data: [{objectName: password, key: password}]}
