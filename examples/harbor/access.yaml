apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default}
spec:
  mtls: {mode: STRICT}
---
# Visitors may look, and only the crew may change anything.
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: sail}
spec:
  selector: {matchLabels: {app: sail}}
  rules:
    - from: [{source: {namespaces: [istio-system]}}]
      to: [{operation: {methods: [GET]}}]
    - from: [{source: {principals: [cluster.local/ns/default/sa/crew]}}]
