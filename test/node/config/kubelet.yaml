apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# Nothing outside the namespace can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
# Fail rather than change a setting of the host's kernel.
protectKernelDefaults: true
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
# There is no DNS. A lookup ends inside its pod.
clusterDNS: [127.0.0.1]
resolvConf: /run/node/config/resolv.conf
volumePluginDir: /run/node/flex
# A full disk on the host must cost neither a pod nor an image.
localStorageCapacityIsolation: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
# Volumes are republished every few seconds instead of every minute.
syncFrequency: 3s
nodeStatusUpdateFrequency: 2s
