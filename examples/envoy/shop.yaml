# Serves the TLS Secret shop-tls, such as one of cert-manager's, to an Envoy sidecar.
# Put envoy.yaml beside it first:
#
#   kubectl create configmap envoy --from-file=envoy.yaml
apiVersion: v1
kind: ServiceAccount
metadata: {name: tls-reader, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: tls-reader, namespace: default}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [shop-tls], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tls-reader, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tls-reader}
subjects: [{kind: ServiceAccount, name: tls-reader, namespace: default}]
---
apiVersion: cistern.dev/v1
kind: Store
metadata: {name: certificates, namespace: default}
spec:
  kubernetes: {namespace: default, serviceAccount: {name: tls-reader}}
---
apiVersion: cistern.dev/v1
kind: SecretBundle
metadata: {name: shop-tls, namespace: default}
spec:
  store: {name: certificates}
  sources: [{extract: shop-tls}]
  deliverAs: [Volume]
---
apiVersion: v1
kind: Pod
metadata: {name: shop, namespace: default}
spec:
  securityContext: {fsGroup: 101} # the group that Envoy's image runs as
  containers:
    # Add the application's container, listening on 127.0.0.1:8080.
    - name: envoy
      image: envoyproxy/envoy:v1.37.0
      args: [--config-path, /etc/envoy/envoy.yaml]
      securityContext: {runAsUser: 101, runAsGroup: 101}
      ports: [{containerPort: 8443}]
      volumeMounts:
        - {name: tls, mountPath: /run/cistern, readOnly: true}
        - {name: config, mountPath: /etc/envoy, readOnly: true}
  volumes:
    - name: tls
      csi:
        driver: csi.cistern.dev
        readOnly: true
        volumeAttributes: {bundle: shop-tls, sds: "true"}
    - name: config
      configMap: {name: envoy}
