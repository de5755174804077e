# Names follow Istio's `gateway` chart. values.schema.json lists every value, and refuses the others.

# Empty, it is the release's name. Without its prefix `istio-` it is the label `istio`, which a Gateway selects.
name: ""
# The revision or tag whose proxy the pods get.
revision: ""
# `native` or `envoy`. Empty, it is the mesh's.
dataPlane: ""

service:
  # `None` leaves the Service out.
  type: LoadBalancer
  ports:
    - {name: status-port, port: 15021, targetPort: 15021, protocol: TCP}
    - {name: http2, port: 80, targetPort: 80, protocol: TCP}
    - {name: https, port: 443, targetPort: 443, protocol: TCP}
  annotations: {}
  externalTrafficPolicy: ""
  loadBalancerIP: ""
  loadBalancerSourceRanges: []

# The autoscaler never goes below it.
replicaCount: 1
autoscaling:
  enabled: true
  minReplicas: 1
  maxReplicas: 5
  targetCPUUtilizationPercentage: 80
  autoscaleBehavior: {}
# `minAvailable` or `maxUnavailable`. With neither, one pod at a time may be evicted. `null` leaves the budget out.
podDisruptionBudget: {}
strategy: {}
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {cpu: "2", memory: 1Gi}

rbac:
  # Lets the gateway have the TLS Secrets of its namespace.
  enabled: true
serviceAccount:
  create: true
  name: ""
  annotations: {}

securityContext:
  seccompProfile: {type: RuntimeDefault}
containerSecurityContext:
  runAsNonRoot: true
  runAsUser: 1337
  runAsGroup: 1337
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

labels: {}
annotations: {}
podAnnotations:
  inject.istio.io/templates: gateway
env: {}

nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
priorityClassName: ""
terminationGracePeriodSeconds: 30
imagePullPolicy: ""
imagePullSecrets: []
volumes: []
volumeMounts: []
