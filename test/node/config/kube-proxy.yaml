apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: /run/node/admin.kubeconfig}
mode: iptables
clusterCIDR: 10.244.0.0/24
oomScoreAdj: 0
iptables: {localhostNodePorts: false, minSyncPeriod: 100ms}
# Zero leaves the host's connection tracking as it is.
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
