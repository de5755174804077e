apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: faulty}
spec:
  hosts: [web]
  http:
    - match: [{uri: {prefix: /a}}]
      route: [{destination: {host: web}}] # LAT0010
      timout: 5s # LAT0001
    - match: [{uri: {prefix: /b}}]
      directResponse: {status: 99} # IST0106
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: old}
spec:
  outboundTrafficPolicy:
    mode: ALLOW_ANY
    egressProxy: {host: egress.example.com, port: {number: 80}} # IST0002
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: faulty}
spec:
  rules: [{matches: [{path: {value: relative}}]}] # LAT0002
---
apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: selective, namespace: istio-system}
spec: {selector: {matchLabels: {app: web}}} # LAT0006
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: root}
spec:
  hosts: [shop.example.com]
  http: [{match: [{uri: {prefix: /a}}], delegate: {name: part}}] # LAT0007
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: part}
spec: {http: [{match: [{uri: {prefix: /b}}], directResponse: {status: 200}}]}
