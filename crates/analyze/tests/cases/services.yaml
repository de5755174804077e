apiVersion: apps/v1 # IST0116 IST0137
kind: Deployment
metadata: {name: web}
spec: {template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app}]}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: 8080}
    - {name: admin, port: 81, appProtocol: http}
    - {name: metrics, port: 82} # IST0118
---
apiVersion: v1
kind: Service
metadata: {name: web-again}
spec:
  selector: {app: web}
  ports: [{name: udp, port: 80, protocol: UDP}, {name: http, port: 88, targetPort: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec:
  type: ExternalName
  externalName: db.example.com
  ports:
    - {name: tcp, port: 5432} # IST0150
    - {name: https, port: 443}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: database}
spec:
  hosts: [db.example.com]
  resolution: DNS
  ports:
    - {name: tcp, number: 5432, protocol: TCP} # IST0134
    - {name: web, number: 443, protocol: TLS} # IST0177
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: database, namespace: other}
spec:
  hosts: [db.example.com]
  resolution: DNS
  ports: [{name: web, number: 443, protocol: HTTP}] # IST0177
