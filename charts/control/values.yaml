# Names follow Istio's `istiod` chart. values.schema.json lists every value, and refuses the others.

# Revisions run side by side. A namespace picks one with the label `istio.io/rev`.
revision: ""
# More names for this revision. `default` also takes the namespaces with `istio-injection=enabled`.
revisionTags: []

# `ambient` has sidecars and gateways speak HBONE, which ambient pods need, and lets the control plane deploy waypoints.
profile: ""

# Istio's MeshConfig.
meshConfig: {}

global:
  hub: localhost
  # Empty, it is the chart's appVersion.
  tag: ""
  imagePullPolicy: ""
  # Names of Secrets, which each namespace of the mesh needs.
  imagePullSecrets: []
  meshID: ""
  network: ""
  multiCluster:
    clusterName: ""
  # Refuse invalid resources when they are applied.
  configValidation: true
  defaultPodDisruptionBudget:
    enabled: true
  logging:
    level: info
  priorityClassName: ""
  sds:
    token:
      aud: istio-ca
  # Injected proxies. docs/injection.md has the other settings.
  proxy:
    # `native` or `envoy`
    dataPlane: native
    clusterDomain: cluster.local

sidecarInjectorWebhook:
  # Inject in namespaces without a label, too.
  enableNamespacesByDefault: false
  reinvocationPolicy: Never

# A ConfigMap of Grafana dashboards. Grafana's own chart loads those that have this label.
dashboards:
  enabled: true
  labels: {grafana_dashboard: "1"}

# The rest is about the control plane's own pods. Each value may also be given under `pilot`.
pilot: {}

# Injected pods leave their capture to the chart `cni`, and so need no privileges.
cni:
  enabled: false
# Where the node proxies run, which may have the certificates of their nodes' pods. Empty, it is the release's namespace.
trustedZtunnelNamespace: ""

# A name under the hub or, if it has a slash, a whole reference.
image: lateen
# The autoscaler never goes below it.
replicaCount: 1
autoscaleEnabled: true
autoscaleMin: 1
autoscaleMax: 5
autoscaleBehavior: {}
cpu:
  targetAverageUtilization: 80
memory: {}
rollingMaxSurge: 100%
rollingMaxUnavailable: 25%
# `minAvailable` or `maxUnavailable`. With neither, one pod at a time may be evicted.
pdb: {}
resources:
  requests:
    cpu: 100m
    memory: 256Mi

nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []

# Flags of `lateen control`.
extraContainerArgs: []
env: {}
volumes: []
volumeMounts: []

podLabels: {}
podAnnotations: {}
deploymentLabels: {}
deploymentAnnotations: {}
serviceAnnotations: {}
serviceAccountAnnotations: {}
sidecarInjectorWebhookAnnotations: {}
ipFamilyPolicy: ""
ipFamilies: []
