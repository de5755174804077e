# Names follow Istio's `cni` chart. values.schema.json lists every value, and refuses the others.

# `ambient` turns on `ambient.enabled`.
profile: ""
revision: ""

ambient:
  enabled: false
  # Send ambient pods' DNS queries to the node proxy.
  dnsCapture: true

# Their pods are never captured.
excludeNamespaces: [kube-system]

cniBinDir: /opt/cni/bin
cniConfDir: /etc/cni/net.d
# Empty, it is the first by name.
cniConfFileName: ""

# For a sidecar's pod that started before the plugin was there. The first that is true of the three applies.
repair:
  enabled: true
  repairPods: true
  deletePods: false
  labelPods: false
  brokenPodLabelKey: cni.istio.io/uninitialized
  brokenPodLabelValue: "true"

global:
  hub: localhost
  # Empty, it is the chart's appVersion.
  tag: ""
# A name under the hub or, if it has a slash, a whole reference.
image: lateen
logging:
  level: info
resources:
  requests: {cpu: 50m, memory: 64Mi}

labels: {}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
affinity: {}
tolerations:
  - {operator: Exists}
priorityClassName: system-node-critical
seLinuxOptions: {}
updateStrategy:
  type: RollingUpdate
  rollingUpdate: {maxUnavailable: 1}
