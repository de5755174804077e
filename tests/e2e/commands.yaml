apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio-injection: enabled}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: other, labels: {istio-injection: enabled}}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: web, namespace: shop}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: guest, namespace: other}}
  - {apiVersion: v1, kind: Secret, metadata: {name: database, namespace: shop}, stringData: {password: HIDDEN-1}}
  - apiVersion: v1
    kind: Service
    metadata: {name: web, namespace: shop}
    spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: 8080}]}
  - apiVersion: networking.istio.io/v1
    kind: DestinationRule
    metadata: {name: web, namespace: shop}
    spec: {host: web, subsets: [{name: all, labels: {app: web}}]}
  - apiVersion: networking.istio.io/v1
    kind: VirtualService
    metadata: {name: web, namespace: shop}
    spec:
      hosts: [web]
      http:
        - route: [{destination: {host: web, subset: all}}]
          timeout: 1500ms
          headers: {request: {set: {authorization: HIDDEN-2}}}
          fault: {delay: {fixedDelay: 1ms, percentage: {value: 0.5}}}
  - apiVersion: security.istio.io/v1
    kind: AuthorizationPolicy
    metadata: {name: readers, namespace: shop}
    spec: {rules: [{to: [{operation: {methods: [GET]}}]}]}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: native, namespace: shop}
    spec:
      selector: {matchLabels: {id: native}}
      template:
        metadata: {labels: {app: web, id: native}}
        spec: &server
          serviceAccountName: web
          containers:
            - name: app
              image: busybox:lab
              command: [httpd, -f, -p, "8080"]
              env: [{name: DSN, value: HIDDEN-3}]
  - apiVersion: v1
    kind: Pod
    metadata: {name: envoy, namespace: shop, labels: {app: web, lateen.mesh/proxy: envoy}}
    spec: *server
  # Its certificate is in files, and so stands for a user's.
  - apiVersion: v1
    kind: Pod
    metadata: {name: guest, namespace: other, annotations: {inject.istio.io/templates: grpc-agent}}
    spec: {serviceAccountName: guest, containers: [{name: app, image: "busybox:lab", command: [sleep, "3600"]}]}
