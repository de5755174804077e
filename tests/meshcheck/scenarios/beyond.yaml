# Where lateen is to do better than Istio.
a-bad-regex-spoils-only-its-own-resource:
  config:
    Gateway istio-system/edge: &edge {selector: {istio: edge}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*.example.com"]}]}
    VirtualService shop/good: &good {hosts: [www.example.com], gateways: [istio-system/edge], http: [{route: &api [{destination: {host: api, port: {number: 80}}}]}]}
    VirtualService shop/bad: {hosts: [bad.example.com], gateways: [istio-system/edge], http: [{match: [{uri: {regex: "/(?!private).*"}}], route: *api}]}
  checks: [{from: out-1, to: "http://www.example.com/"}]
the-same-tls-server-in-two-namespaces:
  config:
    Secret istio-system/wild: {names: ["*.example.com"]}
    Gateway istio-system/edge: &own {selector: {istio: edge}, servers: [{port: {number: 443, name: https, protocol: HTTPS}, hosts: ["./*"], tls: &wild {mode: SIMPLE, credentialName: wild}}]}
    Gateway shop/edge: *own
    VirtualService istio-system/www: {hosts: [www.example.com], gateways: [edge], http: [{directResponse: {status: 202}}]}
  checks: [{from: out-1, to: "https://www.example.com/", status: 202}]
a-misdirected-request-is-told-so:
  config:
    Secret istio-system/wild: {names: ["*.example.com"]}
    Gateway istio-system/edge:
      selector: {istio: edge}
      servers:
        - {port: {number: 443, name: a, protocol: HTTPS}, hosts: [www.example.com], tls: *wild}
        - {port: {number: 443, name: b, protocol: HTTPS}, hosts: [app.example.com], tls: *wild}
    VirtualService shop/both: {<<: *good, hosts: [www.example.com, app.example.com]}
  checks:
    - {from: out-1, to: "https://app.example.com/"}
    - {from: out-1, to: "https://www.example.com/", headers: {host: app.example.com}, status: 421}
    - {from: out-1, to: "https://www.example.com/", headers: {host: else.example.com}, status: 404}
a-route-to-an-alias-from-another-port:
  config:
    Service shop/alias: {type: ExternalName, externalName: old.legacy.svc.cluster.local, ports: [{name: http, port: 80}]}
    VirtualService shop/db: {hosts: [db], http: [{route: [{destination: {host: alias, port: {number: 80}}}]}]}
  checks: [{from: web, to: "http://db:8080/", by: old}]
a-subset-is-renamed-under-load:
  config:
    DestinationRule shop/api: {host: api, subsets: [{name: blue, labels: {version: v1}}]}
    VirtualService shop/api: {hosts: [api], http: [{route: [{destination: {host: api, subset: blue}}]}]}
  checks: [{from: web, to: "http://api/", by: [api-v1]}]
  then:
    - config:
        DestinationRule shop/api: {host: api, subsets: [{name: green, labels: {version: v2}}]}
        VirtualService shop/api: {hosts: [api], http: [{route: [{destination: {host: api, subset: green}}]}]}
      gap: 1
      linger: 6
      meanwhile: &steady [{from: web, to: "http://api/"}]
      checks: [{from: web, to: "http://api/", by: [api-v2]}]
    - config:
        VirtualService shop/api: {hosts: [api], http: [{route: [{destination: {host: api, subset: red}}]}]}
        DestinationRule shop/api: {host: api, subsets: [{name: red, labels: {version: v1}}]}
      gap: 1
      meanwhile: *steady
      checks: [{from: web, to: "http://api/", by: [api-v1]}]
    - config:
        VirtualService shop/api: {hosts: [api], http: [{route: [{destination: {host: api, subset: red}}]}]}
      checks: [{from: web, to: "http://api/", status: 503}]
teams-share-a-host-when-each-agrees:
  config:
    VirtualService shop/a: {$annotations: &merge {lateen.mesh/merge: "true"}, hosts: [api], http: [{route: *api}]}
    VirtualService shop/b: {$annotations: *merge, hosts: [api], http: [{match: [{uri: {prefix: /orders}}], directResponse: {status: 202}}]}
    VirtualService shop/c: {hosts: [api], http: [{match: [{uri: {prefix: /cart}}], directResponse: {status: 203}}]}
  checks:
    - {from: web, to: "http://api/orders", status: 202}
    - {from: web, to: "http://api/cart"}
destination-rules-compose-when-each-agrees:
  config:
    DestinationRule shop/a: {$annotations: *merge, host: api, trafficPolicy: {loadBalancer: {consistentHash: {httpHeaderName: x-user}}}}
    DestinationRule shop/b: {$annotations: *merge, host: api, trafficPolicy: {tls: {mode: DISABLE}}}
  checks: [{from: web, to: "http://api/", headers: {x-user: a}, sticky: true, count: 20, peer: null}]
sniffed-http-stays-http-on-stock-envoy:  # Istio needs a filter of its own for this
  checks:
    - {from: web, to: "http://api:7070/", peer: shop/web}
    - {from: web, to: "h2://api:7070/", peer: shop/web}
a-request-that-an-application-refuses-goes-to-another:
  config:
    ServiceEntry shop/half:
      hosts: [half.internal]
      location: MESH_INTERNAL
      resolution: STATIC
      ports: [{number: 80, name: http, protocol: HTTP}]
      endpoints: [{address: 10.244.1.21, ports: {http: 8080}}, {address: 10.244.2.22, ports: {http: 8099}}]
    ServiceEntry shop/other-half:
      hosts: [other-half.internal]
      location: MESH_INTERNAL
      resolution: STATIC
      ports: [{number: 80, name: http, protocol: HTTP}]
      endpoints: [{address: 10.244.1.21, ports: {http: 8099}}, {address: 10.244.2.22, ports: {http: 8080}}]
    DestinationRule shop/halves: {host: "*.internal", trafficPolicy: {tls: {mode: ISTIO_MUTUAL}, loadBalancer: {simple: ROUND_ROBIN}}}
  checks:
    - {from: web, to: "http://half.internal/", via: 10.96.0.20, method: POST, send: 100, count: 20, by: [api-v1], depends_on: which application listens}
    - {from: web, to: "http://other-half.internal/", via: 10.96.0.20, method: POST, send: 100, count: 20, by: [api-v2], depends_on: which application listens}
