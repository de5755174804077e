# Names follow Istio's `ztunnel` chart. values.schema.json lists every value, and refuses the others.

# The control plane's revision and namespace. Empty, the namespace is the release's.
revision: ""
istioNamespace: ""
# In place of that control plane: HOST:PORT.
xdsAddress: ""
multiCluster:
  clusterName: ""
network: ""
meshConfig:
  trustDomain: cluster.local

# A proxy that is replaced keeps its open connections for up to this long.
terminationGracePeriodSeconds: 3600
# Threads for traffic, or 0 for one on each core.
workers: 2

global:
  hub: localhost
  # Empty, it is the chart's appVersion.
  tag: ""
  sds:
    token:
      aud: istio-ca
# A name under the hub or, if it has a slash, a whole reference.
image: lateen
logLevel: info
resources:
  requests: {cpu: 100m, memory: 64Mi}
env: {}

labels: {}
podLabels: {}
podAnnotations:
  prometheus.io/scrape: "true"
  prometheus.io/port: "15020"
nodeSelector: {}
affinity: {}
tolerations:
  - {operator: Exists}
priorityClassName: system-node-critical
seLinuxOptions: {}
# The new proxy is ready before the old one stops accepting.
updateStrategy:
  type: RollingUpdate
  rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
