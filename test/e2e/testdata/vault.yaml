apiVersion: v1
kind: ServiceAccount
metadata: {name: vault, namespace: e2e-vault}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: e2e-vault}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects: [{kind: ServiceAccount, name: vault, namespace: e2e-vault}]
---
apiVersion: v1
kind: Pod
metadata: {name: vault, namespace: e2e-vault, labels: {app: vault}}
spec:
  serviceAccountName: vault
  enableServiceLinks: false
  containers:
    - name: vault
      image: localhost/vault:e2e
      args: [server, -dev, -dev-no-store-token, -dev-root-token-id=root, "-dev-listen-address=0.0.0.0:8200", -log-level=error]
      env: [{name: HOME, value: /tmp}]
      resources: {requests: {cpu: 50m}}
---
apiVersion: v1
kind: Service
metadata: {name: vault, namespace: e2e-vault}
spec:
  selector: {app: vault}
  ports: [{port: 8200}]
