apiVersion: v1
kind: Pod
metadata: {name: edge, labels: {app: edge}}
spec: {containers: [{name: istio-proxy, image: proxy}]}
---
apiVersion: v1
kind: Service
metadata: {name: edge}
spec: {selector: {app: edge}, ports: [{name: http, port: 80, targetPort: 8080}, {name: https, port: 443}]}
---
apiVersion: v1
kind: Secret
metadata: {name: empty}
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: one}
spec:
  selector: {app: edge}
  servers:
    - {port: {number: 80, name: a, protocol: HTTP}, hosts: [a.example.com]} # IST0145
    - {port: {number: 8080, name: b, protocol: HTTP}, hosts: [b.example.com]}
    - {port: {number: 81, name: c, protocol: HTTP}, hosts: [c.example.com]} # IST0162
    - port: {number: 443, name: d, protocol: HTTPS}
      hosts: [d.example.com]
      tls: {mode: SIMPLE, credentialName: empty} # IST0138 IST0161
    - port: {number: 443, name: e, protocol: HTTPS}
      hosts: [e.example.com]
      tls: {mode: SIMPLE, credentialName: absent} # IST0101
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: two}
spec:
  selector: {app: edge}
  servers:
    - {port: {number: 80, name: a, protocol: HTTP}, hosts: [a.example.com]} # IST0145
    - port: {number: 443, name: f, protocol: HTTPS}
      hosts: [f.example.com]
      tls: {mode: SIMPLE, credentialName: empty} # IST0138 IST0161
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: podless}
spec:
  selector: {app: egde} # IST0101
  servers: [{port: {number: 80, name: a, protocol: HTTP}, hosts: [a.example.com]}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: modern}
spec: {gatewayClassName: istio, listeners: [{name: http, port: 80, protocol: HTTP}]}
status: {conditions: [{type: Programmed, status: "False", reason: AddressNotAssigned, message: none}]} # IST0171
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: by-label}
spec: {selector: {matchLabels: {gateway.networking.k8s.io/gateway-name: modern}}} # IST0166
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: dangling}
spec:
  parentRefs: [{name: modern}]
  rules: [{backendRefs: [{name: absent, port: 80}]}] # LAT0004
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: wrong-family}
spec: {hosts: [a.example.com], gateways: [modern], http: [{directResponse: {status: 200}}]} # LAT0004
---
apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: younger}
spec:
  selector: {app: edge}
  servers:
    - {port: {number: 80, name: a, protocol: TCP}, hosts: ["*"]} # LAT0005
    - {port: {number: 8080, name: b, protocol: HTTP}, hosts: [other.example.com]}
    - port: {number: 443, name: d, protocol: HTTPS} # LAT0005
      hosts: [default/d.example.com]
      tls: {mode: SIMPLE, serverCertificate: /etc/chain.pem, privateKey: /etc/key.pem}
