name: public
revision: canary
dataPlane: envoy
labels: {istio: ingressgateway, team: edge}
annotations: {a: b}
podAnnotations: {c: d}
replicaCount: 2
autoscaling: {targetMemoryUtilizationPercentage: 60, autoscaleBehavior: {scaleUp: {selectPolicy: Max}}}
podDisruptionBudget: {minAvailable: 1}
service:
  ports: [{name: tcp, port: 5432}]
  annotations: {a: c}
  allocateLoadBalancerNodePorts: false
  externalTrafficPolicy: Local
  loadBalancerSourceRanges: [10.0.0.0/8]
env: {A: "1"}
envVarFrom: [{name: B, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
additionalContainers: [{name: logs, image: logs}]
imagePullSecrets: [{name: one}]
strategy: {rollingUpdate: {maxUnavailable: 0}}
---
service: {type: None}
autoscaling: {enabled: false}
podDisruptionBudget: null
rbac: {enabled: false}
serviceAccount: {create: false, name: shared}
resources: {limits: null}
containerSecurityContext: {runAsUser: null, runAsGroup: null}
