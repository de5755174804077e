apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: sail}
spec:
  host: sail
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
          weight: 90
        - destination: {host: sail, subset: v2}
          weight: 10
