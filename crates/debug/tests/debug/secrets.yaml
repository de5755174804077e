# Whatever has HIDDEN in it must stay out of a report.
apiVersion: v1
kind: Secret
metadata:
  name: edge
  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"stringData": {"a": "HIDDEN"}}'}
stringData: {a: HIDDEN}
---
apiVersion: example.com/v1
kind: SealedSecret
metadata: {name: unknown}
spec: {a: HIDDEN}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: application, namespace: istio-system}
data: {database: HIDDEN}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: istio, namespace: istio-system}
data:
  other: HIDDEN
  mesh: |
    trustDomain: example.com
    extensionProviders:
      - name: traces
        opentelemetry: {http: {headers: [{name: x-api-key, value: HIDDEN}]}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"spec": {"a": "HIDDEN"}}'
    proxy.istio.io/config: "proxyMetadata: {VAULT_TOKEN: HIDDEN}"
  managedFields: [{manager: HIDDEN}]
spec:
  containers:
    - name: app
      image: web
      args: [--key, HIDDEN]
      env: [{name: DSN, value: HIDDEN}]
      readinessProbe: {httpGet: {httpHeaders: [{name: Authorization, value: HIDDEN}]}}
    - name: istio-proxy
      image: lateen
      args: [proxy]
      env: [{name: TRUST_DOMAIN, value: example.com}, {name: API_TOKEN, value: HIDDEN}]
  volumes: [{name: istio-token, secret: {secretName: edge}}]
---
apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: tokens}
spec: {jwtRules: [{issuer: a, jwks: '{"keys": [{"k": "HIDDEN"}]}'}, {issuer: b, jwksUri: "https://me:HIDDEN@b/keys"}]}
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: keyed}
spec: {rules: [{when: [{key: "request.headers[x-api-key]", values: [HIDDEN]}]}]}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: api}
spec: {http: [{match: [{headers: {cookie: {exact: HIDDEN}}}], headers: {request: {set: {authorization: HIDDEN}}}}]}
