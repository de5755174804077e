apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: native}
spec: {template: {spec: {containers: [{name: app}]}}}
---
apiVersion: networking.istio.io/v1alpha3 # LAT0009
kind: EnvoyFilter # IST0133
metadata: {name: wasted, namespace: native}
spec: {priority: 1}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter # IST0133
metadata: {name: patches}
spec:
  configPatches:
    - {applyTo: HTTP_FILTER, patch: {operation: INSERT_FIRST, value: {name: a}}}
    - {applyTo: HTTP_FILTER, patch: {operation: INSERT_BEFORE, value: {name: b}}} # IST0151
    - {applyTo: CLUSTER, patch: {operation: REPLACE, value: {name: c}}} # IST0152
    - {applyTo: HTTP_ROUTE, patch: {operation: ADD, value: {name: d}}} # IST0153
    - {applyTo: HTTP_ROUTE, patch: {operation: REMOVE}} # IST0154
    - {applyTo: HTTP_FILTER, patch: {operation: REPLACE, value: {name: e}}} # IST0155
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter # IST0133
metadata: {name: ordered}
spec:
  priority: 10
  configPatches:
    - applyTo: HTTP_FILTER
      match: {proxy: {proxyVersion: ^1\.31.*}}
      patch: {operation: INSERT_BEFORE, value: {name: e}}
