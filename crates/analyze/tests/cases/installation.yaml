apiVersion: v1
kind: ConfigMap
metadata: {name: istio, namespace: istio-system}
data:
  mesh: "rootNamespce: elsewhere" # LAT0003
  meshNetworks: "networks: {far: {endpoints: [{fromRegistry: absent}, {fromRegistry: Kubernetes}]}}" # IST0126
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: grpcroutes.gateway.networking.k8s.io
  annotations: {gateway.networking.k8s.io/bundle-version: v1.0.0} # IST0176
---
apiVersion: apps/v1 # IST0175
kind: Deployment
metadata: {name: istiod, namespace: istio-system, labels: {app: istiod}}
spec: {template: {spec: {containers: [{name: discovery}]}}}
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: tokens}
spec: {jwtRules: [{issuer: a, jwksUri: "https://keys.example.com"}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: istio-sidecar-injector}
webhooks:
  - name: namespace.sidecar-injector.istio.io # IST0139
    clientConfig: {url: "https://192.0.2.1/inject"} # IST0164
    namespaceSelector: {matchLabels: {istio-injection: enabled}}
  - name: rev.sidecar-injector.istio.io
    clientConfig: {url: nowhere} # IST0163
    namespaceSelector: {matchLabels: {istio-injection: disabled}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: istio-sidecar-injector-old}
webhooks:
  - name: namespace.sidecar-injector.istio.io # IST0139
    clientConfig: {url: "https://control.example.com/inject"}
    namespaceSelector: {matchLabels: {istio-injection: enabled}}
