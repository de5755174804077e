# Faults that Istio's users reported and Istio has fixed.
hosts-that-differ-only-in-case:
  config:
    Gateway istio-system/edge: &edge {selector: {istio: edge}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*.example.com"]}]}
    VirtualService shop/www: {hosts: [www.example.com, Www.example.com], gateways: [istio-system/edge], http: [{route: &api [{destination: {host: api, port: {number: 80}}}]}]}
  checks: [{from: out-1, to: "http://www.example.com/"}]
two-passthrough-routes-for-one-name:
  config:
    Gateway istio-system/edge: {selector: {istio: edge}, servers: [{port: {number: 443, name: tls, protocol: TLS}, hosts: ["*.example.com"], tls: {mode: PASSTHROUGH}}]}
    VirtualService shop/a: &passed
      hosts: [www.example.com]
      gateways: [istio-system/edge]
      tls: [{match: [{sniHosts: [www.example.com]}], route: [{destination: {host: api, port: {number: 443}}}]}]
    VirtualService shop/b: *passed
  checks: [{from: out-1, to: "https://www.example.com/"}]
service-entries-share-an-address:
  config:
    ServiceEntry shop/a:
      {hosts: [a.example.org], addresses: [192.0.2.1], resolution: STATIC, ports: &queue [{number: 7000, name: tcp, protocol: TCP, targetPort: 9000}], endpoints: [{address: 203.0.113.11}]}
    ServiceEntry shop/b:
      {hosts: [b.example.org], addresses: [192.0.2.2, 192.0.2.1], resolution: STATIC, ports: *queue, endpoints: [{address: 203.0.113.12}]}
  checks:
    - {from: web, to: "tcp://192.0.2.1:7000", by: out-1}
    - {from: web, to: "tcp://192.0.2.2:7000", by: out-2}
nested-wildcards:
  config:
    ServiceEntry shop/a-wide: {hosts: ["*.example.org"], ports: &http [{number: 80, name: http, protocol: HTTP}]}
    ServiceEntry shop/b-narrow: {hosts: ["*.eu.example.org"], ports: *http}
    VirtualService shop/a-wide: {hosts: ["*.example.org"], http: [{directResponse: {status: 201}}]}
    VirtualService shop/b-narrow: {hosts: ["*.eu.example.org"], http: [{directResponse: {status: 202}}]}
  checks:
    - {from: web, to: "http://a.example.org/", via: out-1, status: 201}
    - {from: web, to: "http://a.eu.example.org/", via: out-1, status: 202}
without-headers-matches-an-absent-header:
  config:
    VirtualService shop/api: {hosts: [api], http: [{match: [{withoutHeaders: {x-plan: {exact: gold}}}], directResponse: {status: 402}}, {route: *api}]}
  checks:
    - {from: web, to: "http://api/", status: 402}
    - {from: web, to: "http://api/", headers: {x-plan: free}, status: 402}
    - {from: web, to: "http://api/", headers: {x-plan: gold}}
a-port-or-a-dot-after-the-host:
  config:
    Gateway istio-system/edge: *edge
    VirtualService shop/api: {hosts: [api.shop.svc.cluster.local, "*.example.com"], gateways: [mesh, istio-system/edge], http: [{directResponse: {status: 202}}]}
  checks:
    - {from: out-1, to: "http://a.example.com/", headers: {host: "a.example.com:8443"}, status: 202}
    - {from: web, to: "http://api.shop.svc.cluster.local./", status: 202}
