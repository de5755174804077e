apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: api, namespace: shop}
spec:
  host: api
  subsets:
  - {name: v1, labels: {version: v1}, trafficPolicy: {loadBalancer: {simple: RANDOM}}}
  - {name: v2, labels: {version: v3}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: api, namespace: shop}
spec:
  hosts: [api]
  http:
  - match: [{uri: {exact: /v2/legacy}}]
    redirect: {uri: /v2/}
  - match: [{uri: {prefix: /v2/}}]
    rewrite: {uri: /}
    timeout: 5s
    route: [{destination: {host: api, subset: v2}}]
  - route:
    - {destination: {host: api, subset: v1}, weight: 50}
    - {destination: {host: api, subset: v2}, weight: 50}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: db, namespace: shop}
spec:
  hosts: [db]
  tcp: [{route: [{destination: {host: bank.example.org, port: {number: 443}}}]}]
