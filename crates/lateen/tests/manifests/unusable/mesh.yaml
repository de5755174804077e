apiVersion: v1
kind: ConfigMap
metadata: {name: istio, namespace: istio-system}
data:
  mesh: |
    trustDomain: example.org

    outboundTrafficPolicy:
      mode: REGISTRY-ONLY
