apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: api, namespace: shop}
spec: {host: api}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
