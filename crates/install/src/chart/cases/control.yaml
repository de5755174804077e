revision: "1"
revisionTags: [default, "2", "1"]
sidecarInjectorWebhook:
  enableNamespacesByDefault: true
  reinvocationPolicy: IfNeeded
  neverInjectSelector: [{matchLabels: {job: batch}}]
  patches: {quiet: {spec: {hostname: a}}}
sidecarInjectorWebhookAnnotations: {a: b}
meshConfig:
  rootNamespace: policies
  enableAutoMtls: false
  defaultConfig: {proxyMetadata: {A: "true"}, tracing: {sampling: 0.5}, fileFlushMinSizeKb: 10000000}
global:
  hub: registry.example/mesh
  tag: "1.30"
  istioNamespace: mesh
  imagePullPolicy: Never
  imagePullSecrets: [one, two]
  meshID: mesh1
  network: east
  multiCluster: {clusterName: first}
  logging: {level: "default:debug"}
  proxy: {dataPlane: envoy, clusterDomain: corp.example, resources: {limits: {cpu: 1}}}
replicaCount: 7
memory: {targetAverageUtilization: 70}
autoscaleBehavior: {scaleDown: {stabilizationWindowSeconds: 0}}
pdb: {minAvailable: 50%}
---
revision: default
revisionTags: [default, stable]
global: {configValidation: false, defaultPodDisruptionBudget: {enabled: false}}
image: registry.example/own@sha256:00
resources: null
podLabels: {team: mesh, app: other}
pilot:
  autoscaleEnabled: false
  replicaCount: 0
  rollingMaxUnavailable: 0
  env: {LATEEN_LOG: trace, SSL_CERT_FILE: /roots/ca.pem}
  nodeSelector: {pool: system}
  tolerations: [{operator: Exists}]
  affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]}}
  volumes: [{name: roots, configMap: {name: roots}}]
  volumeMounts: [{name: roots, mountPath: /roots}]
  deploymentLabels: {a: b}
  deploymentAnnotations: {a: b}
  serviceAnnotations: {a: b}
  serviceAccountAnnotations: {a: b}
  ipFamilies: [IPv6]
---
pilot: {hub: own, tag: debug, resources: {limits: {memory: 1Gi}}, pdb: {unhealthyPodEvictionPolicy: AlwaysAllow}}
resources: {requests: {cpu: null}}
---
profile: ambient
pilot: {cni: {enabled: true}, trustedZtunnelNamespace: kube-system}
meshConfig: {defaultConfig: {proxyMetadata: {A: b}}}
