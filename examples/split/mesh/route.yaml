apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: sail}
spec:
  host: sail
  trafficPolicy:
    tls: {mode: DISABLE}  # this Envoy has no agent to fetch it a certificate
  subsets:
    - {name: v1, labels: {version: v1}}
    - {name: v2, labels: {version: v2}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: sail}
spec:
  hosts: ["*"]
  gateways: [harbor]
  http:
    - route:
        - destination: {host: sail, subset: v1}
          weight: 100
        - destination: {host: sail, subset: v2}
          weight: 0
