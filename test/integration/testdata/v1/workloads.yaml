# Each $NAME stands for a tag that covers the UID which the server gives the bundle.
apiVersion: v1
kind: Secret
metadata: {name: cistern-restart-key, namespace: $HOME}
immutable: true
stringData: {key: 0123456789abcdef0123456789abcdef}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: current
  annotations:
    cistern.dev/restart-on: plain
    cistern.dev/restart-state: '{"seen":{"SecretBundle/plain":{"epoch":"$EPOCH","mac":"$MAC"}}}'
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}, annotations: {cistern.dev/revision: "4"}}
    spec: {containers: [{name: shop, image: shop}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: due
  annotations:
    cistern.dev/restart-on: plain
    cistern.dev/restart-state: '{"seen":{"SecretBundle/plain":{"epoch":"$EPOCH","mac":"$MAC"}},"due":{"for":["SecretBundle/plain"],"origins":["$SOURCE"],"first":"2026-01-02T03:04:05Z","last":"2026-01-02T03:04:05Z"}}'
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}, annotations: {cistern.dev/revision: "4"}}
    spec: {containers: [{name: shop, image: shop}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: failed
  annotations:
    cistern.dev/restart-state: '{"rolling":{"for":["SecretBundle/other"],"origins":["$ORIGIN"],"failed":true}}'
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}, annotations: {cistern.dev/revision: "4"}}
    spec: {containers: [{name: shop, image: shop}]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: behind
  annotations:
    cistern.dev/restart-on: plain
    cistern.dev/restart-state: '{"seen":{"SecretBundle/plain":{"epoch":"$EPOCH","mac":"AAAAAAAAAAAAAAAAAAAA"}}}'
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}, annotations: {cistern.dev/revision: "4"}}
    spec: {containers: [{name: shop, image: shop}]}
