# Two versions of one service, and a gateway. In a cluster, Kubernetes would supply these.
apiVersion: v1
kind: Service
metadata: {name: sail}
spec:
  selector: {app: sail}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: v1
kind: Pod
metadata:
  name: sail-v1
  labels: {app: sail, version: v1}
spec:
  containers: [{name: app, image: sail, ports: [{name: http, containerPort: 9001}]}]
status:
  podIP: 127.0.0.11
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: sail-v2
  labels: {app: sail, version: v2}
spec:
  containers: [{name: app, image: sail, ports: [{name: http, containerPort: 9002}]}]
status:
  podIP: 127.0.0.12
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: harbor
  labels: {app: harbor}
spec:
  containers: [{name: istio-proxy, image: envoy}]
status:
  podIP: 127.0.0.10
  conditions: [{type: Ready, status: "True"}]
