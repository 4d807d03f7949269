apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: cistern-first
  labels: {cistern.dev/replica-group: cistern}
  annotations:
    cistern.dev/news: '{"ClusterStore \"aws\"":{"Fault":{"Failure":$FAILURE,"Message":"as another replica found","RetryAfter":0},"Stretched":true}}'
spec: {holderIdentity: cistern-first, leaseDurationSeconds: 10, renewTime: "$NOW"}
