# Where services and endpoints come from, and which endpoint is preferred.
ipv6:
  family: ipv6
  checks:
    - {from: web, to: "http://api/", by: [api-v1, api-v2], peer: shop/web, saw: {ipv6: true}}
    - {from: web, to: "tcp://api:9000", by: [api-v1, api-v2]}
    - {from: web, to: "tcp://db:5432", by: db-0}
    - {from: old, to: "http://api.shop/", peer: null}
dual-stack:
  family: dual
  config:
    AuthorizationPolicy shop/api: {action: DENY, rules: [{from: [{source: {ipBlocks: ["fd00::af4:13c/128"]}}]}]}
  checks:
    - {from: web, to: "http://api/", by: [api-v1, api-v2], peer: shop/web}
    - {from: web, to: "http://api/", ipv6: true, by: [api-v1, api-v2], peer: shop/web}
    - {from: web, to: "tcp://api:9000", ipv6: true, by: [api-v1, api-v2]}
    - {from: old, to: "http://api.shop/"}
    - {from: old, to: "http://api.shop/", ipv6: true, status: 403}
slices-ports-and-visibility:
  mesh: {outboundTrafficPolicy: &closed {mode: REGISTRY_ONLY}}
  config:
    Service shop/manual: {clusterIP: 10.96.0.91, ports: [{name: http, port: 80}]}
    EndpointSlice shop/manual:
      $labels: {kubernetes.io/service-name: manual}
      $beside:
        addressType: IPv4
        ports: [{name: http, port: 8080}]
        endpoints: [{addresses: [203.0.113.11]}, {addresses: [203.0.113.12], conditions: {ready: false}}]
    Pod shop/named:
      $labels: {app: named}
      containers: [{name: app, image: app, ports: [{name: web, containerPort: 8080}]}]
      $beside: {status: {podIP: 203.0.113.12, conditions: [{type: Ready, status: "True"}]}}
    Service shop/named: {clusterIP: 10.96.0.92, selector: {app: named}, ports: [{name: http, port: 80, targetPort: web}]}
    Service shop/private: {$annotations: {networking.istio.io/exportTo: .}, clusterIP: 10.96.0.93, selector: &api {app: api}, ports: &http [{name: http, port: 80, targetPort: 8080}]}
  checks:
    - {from: web, to: "http://manual/", via: 10.96.0.91, by: [out-1], saw: {port: 8080}}
    - {from: web, to: "http://named/", via: 10.96.0.92, by: out-2, saw: {port: 8080}}
    - {from: web, to: "http://private.shop/", via: 10.96.0.93}
    - {from: batch, to: "http://private.shop/", via: 10.96.0.93, fails: true}
    - {from: web, to: "http://old.legacy/"}
  then:
    - mesh:
        outboundTrafficPolicy: *closed
        discoverySelectors: [{matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [legacy]}]}]
      checks: [{from: web, to: "http://old.legacy/", fails: true}, {from: web, to: "http://api/"}]
nearness:
  config: &near
    Service shop/close: {clusterIP: 10.96.0.91, selector: *api, ports: *http, trafficDistribution: PreferClose}
    Service shop/local: {clusterIP: 10.96.0.92, selector: *api, ports: *http, internalTrafficPolicy: Local}
    ServiceEntry shop/far:
      hosts: [west.example.org, east.example.org, label.example.org]
      resolution: STATIC
      ports: [{name: http, number: 80, protocol: HTTP}]
      endpoints: [{address: 203.0.113.11, locality: west/a, labels: {app: batch}}, {address: 203.0.113.12, locality: east/a, labels: {app: web}}]
    DestinationRule shop/west:
      {host: west.example.org, trafficPolicy: {outlierDetection: &outliers {consecutive5xxErrors: 5}, loadBalancer: {localityLbSetting: {failover: [{from: north, to: west}]}}}}
    DestinationRule shop/east:
      {host: east.example.org, trafficPolicy: {outlierDetection: *outliers, loadBalancer: {localityLbSetting: {failover: [{from: north, to: east}]}}}}
    DestinationRule shop/label:
      {host: label.example.org, trafficPolicy: {outlierDetection: *outliers, loadBalancer: {localityLbSetting: {failoverPriority: [app]}}}}
  checks:
    - &close {from: web, to: "http://close.shop/", via: 10.96.0.91, by: [api-v1]}
    - {<<: *close, from: batch, by: [api-v2]}
    - {from: web, to: "http://local.shop/", via: 10.96.0.92, by: [api-v1]}
    - {from: batch, to: "http://local.shop/", via: 10.96.0.92, by: [api-v2]}
    - {from: web, to: "http://west.example.org/", via: 192.0.2.1, by: [out-1]}
    - {from: web, to: "http://east.example.org/", via: 192.0.2.1, by: [out-2]}
    - {from: web, to: "http://label.example.org/", via: 192.0.2.1, by: [out-2]}
    - {from: batch, to: "http://label.example.org/", via: 192.0.2.1, by: [out-1]}
  then:
    - config: *near
      unready: [api-v1]
      checks: [{<<: *close, by: [api-v2]}, {from: web, to: "http://local.shop/", via: 10.96.0.92, status: 503}]
resolution-by-dns:
  config:
    ServiceEntry shop/both:
      {hosts: [both.test], resolution: DNS, ports: &plain [{name: http, number: 80, protocol: HTTP}], endpoints: [{address: one.example.org}, {address: two.example.org, ports: {http: 8080}}]}
    ServiceEntry shop/first: {hosts: [first.test], resolution: DNS_ROUND_ROBIN, ports: *plain, endpoints: [{address: two.example.org}]}
    ServiceEntry shop/any: {hosts: ["*.example.org"], resolution: DYNAMIC_DNS, ports: [{name: http, number: 80, protocol: HTTP}, {name: tls, number: 443, protocol: TLS}]}
  checks:
    - {from: web, to: "http://both.test/", via: 192.0.2.1, by: [out-1, out-2]}
    - {from: web, to: "http://first.test/", via: 192.0.2.1, by: out-2}
    - {from: web, to: "http://one.example.org/", via: out-2, by: out-1}
    - {from: web, to: "http://two.example.org/", via: out-1, by: out-2}
  then:
    - mesh: {outboundTrafficPolicy: {mode: ALLOW_ANY_DYNAMIC_DNS}}
      checks:
        - {from: web, to: "http://both.test/", via: out-1, fails: true, timeout: 1, count: 1, depends_on: DNS}
        - {from: web, to: "http://one.example.org/", via: out-2, by: out-1}
        - {from: web, to: "https://one.example.org/", via: out-2, by: out-2}
