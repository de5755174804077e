apiVersion: v1 # IST0102
kind: Namespace
metadata: {name: unlabelled}
---
apiVersion: v1
kind: Namespace
metadata: {name: quiet, annotations: {galley.istio.io/analyze-suppress: "IST0103, IST0102"}}
---
apiVersion: v1
kind: Namespace
metadata: {name: plain, labels: {istio-injection: disabled}}
---
apiVersion: v1
kind: Namespace
metadata: {name: torn, labels: {istio-injection: enabled, istio.io/rev: canary}} # IST0123
---
apiVersion: v1 # IST0158
kind: Namespace
metadata: {name: default, labels: {istio-injection: enabled}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: istio-sidecar-injector, namespace: istio-system}
data: {values: "global: {tag: new}"}
---
apiVersion: v1 # IST0103
kind: Pod
metadata: {name: bare}
spec: {containers: [{name: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: excused, labels: {sidecar.istio.io/inject: "false"}}
spec: {containers: [{name: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: outdated}
spec: {containers: [{name: app}, {name: istio-proxy, image: "proxy:old"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: gateway, namespace: plain}
spec: {containers: [{name: istio-proxy, image: auto}]} # IST0147
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway-to-be, namespace: plain}
spec: {template: {spec: {containers: [{name: istio-proxy, image: auto}]}}} # IST0146
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: annotated
  annotations:
    sidecar.istio.io/proxyCPU: 10m # IST0107
    example.com/anything: fine
spec:
  template:
    metadata:
      annotations:
        sidecar.istio.io/proxyCPU: 10m
        sidecar.istio.io/proxyMemroy: 1Gi # IST0108
        traffic.sidecar.istio.io/excludeInboundPorts: http # IST0125
        sidecar.istio.io/inject: "true" # IST0135
    spec:
      containers:
        - {name: app, securityContext: {runAsUser: 1337}} # IST0144
---
apiVersion: v1
kind: Pod
metadata: {name: uncaptured, namespace: plain}
spec: {securityContext: {runAsUser: 1337}, containers: [{name: app}]}
