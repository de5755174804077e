apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: api
  namespace: shop
spec:
  hosts: [api]
  http:
    - match:
        - uri:
            regex: /(?!private).*
      timout: 5s
      route:
        - destination:
            subset: v1
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: default}
spec:
  mtls:
    mode: Strict
---
apiVersion: networking.istio.io/v1
kind: DestinationRules
metadata: {name: api}
---
apiVersion: gateway.networking.k8s.io/v2
kind: HTTPRoute
metadata: {name: api}
---
apiVersion: gateway.networking.k8s.io/v1
kind: UDPRoute
metadata: {name: api}
---
apiVersion: v1
kind: Secret
metadata: {name: key}
data:
  tls.key: must not be shown!
