apiVersion: v1
kind: Namespace
metadata: {name: cistern-e2e}
---
apiVersion: v1
kind: Namespace
metadata: {name: e2e-shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: e2e-other}
---
apiVersion: v1
kind: Namespace
metadata: {name: e2e-vault}
