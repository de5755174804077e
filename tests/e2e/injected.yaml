apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: strict}
spec: {mtls: {mode: STRICT}}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Service, metadata: {name: native}, spec: {selector: {id: native}, ports: &ports [{name: http, port: 8080}]}}
  - {apiVersion: v1, kind: Service, metadata: {name: envoy}, spec: {selector: {id: envoy}, ports: *ports}}
  - {apiVersion: v1, kind: Service, metadata: {name: classic}, spec: {selector: {id: classic}, ports: *ports}}
  - {apiVersion: v1, kind: Service, metadata: {name: transparent}, spec: {selector: {id: transparent}, ports: *ports}}
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Pod
    metadata:
      name: native
      labels: {app: web, id: native}
      annotations: &small {prometheus.io/port: "8080", sidecar.istio.io/proxyCPU: 10m, sidecar.istio.io/proxyCPULimit: "1"}
    spec: &server
      terminationGracePeriodSeconds: 120
      containers:
        - name: app
          image: busybox:lab
          command: [sh, -c, "trap exit TERM; mkdir /www; echo app_up 1 >/www/metrics; httpd -f -p 8080 -h /www & wait"]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {port: http, path: /metrics}, periodSeconds: 1, timeoutSeconds: 5}
          lifecycle: {preStop: {httpGet: {port: 8080, path: /metrics}}}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: envoy
      labels: {app: web, id: envoy, lateen.mesh/proxy: envoy}
      annotations: *small
    spec: *server
  - apiVersion: v1
    kind: Pod
    metadata:
      name: classic
      labels: {app: web, id: classic}
      annotations:
        <<: *small
        sidecar.istio.io/nativeSidecar: "false"
        proxy.istio.io/config: "{holdApplicationUntilProxyStarts: true, proxyMetadata: {ISTIO_META_DNS_CAPTURE: 'true'}}"
    spec: *server
  - apiVersion: v1
    kind: Pod
    metadata:
      name: transparent
      labels: {app: web, id: transparent}
      annotations: {<<: *small, sidecar.istio.io/interceptionMode: TPROXY}
    spec: *server
  - apiVersion: v1
    kind: Pod
    metadata:
      name: gateway
      annotations: {<<: *small, inject.istio.io/templates: gateway}
    spec: {containers: [{name: istio-proxy, image: auto}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: grpc-agent
      annotations: {<<: *small, inject.istio.io/templates: grpc-agent}
    spec: &idle
      containers: [{name: app, image: "busybox:lab", command: [sleep, "3600"], securityContext: {runAsUser: 1000}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: grpc-simple
      annotations: {inject.istio.io/templates: grpc-simple}
    spec: *idle
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: native}
    spec:
      backoffLimit: 0
      template:
        metadata: {annotations: *small}
        spec: &caller
          restartPolicy: Never
          initContainers:
            - name: early
              image: busybox:lab
              command: &call
                - sh
                - -c
                - for to in native envoy classic transparent; do until timeout 5 wget -qO- $to:8080/metrics; do sleep 1; done; done
          containers: [{name: app, image: "busybox:lab", command: *call}]
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: envoy}
    spec:
      backoffLimit: 0
      template:
        metadata: {labels: {lateen.mesh/proxy: envoy}, annotations: *small}
        spec: *caller
