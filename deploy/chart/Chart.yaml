apiVersion: v2
name: cistern
description: Delivers secrets to Kubernetes workloads, at a cost that follows what changed
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
