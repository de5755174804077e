# What the test of `lateen up` adds to examples/harbor while it runs.
apiVersion: apps/v1
kind: Deployment
metadata: {name: files}
spec:
  template:
    metadata:
      labels: {app: files}
      annotations:
        lateen.mesh/command: |
          echo "$GREETING from $POD_NAME"
          echo $$ > /dev/shm/pid
          exec /usr/bin/python3 -m http.server $PORT
    spec:
      containers:
        - name: app
          ports: [{containerPort: 80}]
          env: [{name: GREETING, value: "it's $(me)"}]
---
apiVersion: v1
kind: Service
metadata: {name: files}
spec:
  selector: {app: files}
  ports: [{name: http, port: 80}]
---
apiVersion: v1
kind: Pod
metadata:
  name: stranger
  labels: {app: stranger, sidecar.istio.io/inject: "false"}
spec:
  containers: [{name: app}]
---
apiVersion: v1
kind: Service
metadata: {name: stranger}
spec:
  selector: {app: stranger}
  ports: [{name: http, port: 80, targetPort: 81}]
---
apiVersion: v1
kind: Pod
metadata:
  name: resolver
  annotations:
    proxy.istio.io/config: "proxyMetadata: {ISTIO_META_DNS_CAPTURE: 'true'}"
spec:
  containers: [{name: app}]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: alias}
spec:
  hosts: [alias.test]
  addresses: [192.0.2.2]
  ports: [{name: http, number: 80, protocol: HTTP}]
  resolution: DNS
  endpoints: [{address: stranger.default.svc.cluster.local}]
