# Two versions of one service, and a neighbour. With no command, each runs the demo application.
apiVersion: v1
kind: Service
metadata: {name: sail}
spec:
  selector: {app: sail}
  ports: [{name: http, port: 80, targetPort: 8000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sail-v1}
spec:
  replicas: 2
  selector: {matchLabels: {app: sail, version: v1}}
  template:
    metadata: {labels: {app: sail, version: v1}}
    spec:
      serviceAccountName: sail
      containers: [{name: app, image: sail, ports: [{containerPort: 8000}]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: sail-v2}
spec:
  selector: {matchLabels: {app: sail, version: v2}}
  template:
    metadata: {labels: {app: sail, version: v2}}
    spec:
      serviceAccountName: sail
      containers: [{name: app, image: sail, ports: [{containerPort: 8000}]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: crew}
spec:
  selector: {matchLabels: {app: crew}}
  template:
    metadata: {labels: {app: crew}}
    spec:
      serviceAccountName: crew
      containers: [{name: app, image: crew}]
