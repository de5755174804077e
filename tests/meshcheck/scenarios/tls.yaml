# TLS at gateways and towards the outside: who gets in, and whose secrets are served.
server-modes:
  config:
    Secret istio-system/wild: {names: ["*.example.com"], ca: true}
    Gateway istio-system/edge:
      selector: &edge {istio: edge}
      servers:
        - {port: {number: 443, name: any, protocol: HTTPS}, hosts: ["*.example.com"], tls: &simple {mode: SIMPLE, credentialName: wild}}
        - {port: {number: 443, name: admin, protocol: HTTPS}, hosts: [admin.example.com], tls: {mode: MUTUAL, credentialName: wild}}
        - {port: {number: 443, name: named, protocol: HTTPS}, hosts: [named.example.com], tls: {mode: MUTUAL, credentialName: wild, subjectAltNames: [client.example]}}
        - {port: {number: 443, name: maybe, protocol: HTTPS}, hosts: [maybe.example.com], tls: {mode: OPTIONAL_MUTUAL, credentialName: wild}}
        - {port: {number: 443, name: new, protocol: HTTPS}, hosts: [new.example.com], tls: {<<: *simple, minProtocolVersion: TLSV1_3}}
        - {port: {number: 443, name: mesh, protocol: HTTPS}, hosts: [mesh.example.com], tls: {mode: ISTIO_MUTUAL}}
        - {port: {number: 443, name: tcp, protocol: TLS}, hosts: [tcp.example.com], tls: *simple}
    VirtualService shop/www:
      hosts: [www.example.com, admin.example.com, named.example.com, maybe.example.com, new.example.com, mesh.example.com]
      gateways: [istio-system/edge]
      http: [{route: &api [{destination: {host: api, port: {number: 80}}}]}]
    VirtualService legacy/tcp: {hosts: [tcp.example.com], gateways: [istio-system/edge], tcp: [{route: [{destination: {host: old, port: {number: 80}}}]}]}
    DestinationRule istio-system/edge: {host: edge, trafficPolicy: {tls: {mode: ISTIO_MUTUAL, sni: mesh.example.com}}}
    VirtualService legacy/in:
      hosts: [old]
      http: [{rewrite: {authority: mesh.example.com}, route: [{destination: {host: edge.istio-system.svc.cluster.local, port: {number: 443}}}]}]
  checks:
    - {from: out-1, to: "https://www.example.com/", tls: TLSv1_2}
    - {from: out-1, to: "https://admin.example.com/", client_cert: true, saw: {x-forwarded-client-cert: "~DNS=client.example.org"}}
    - {from: out-1, to: "https://admin.example.com/", tls: TLSv1_3, fails: true}
    - {from: out-1, to: "https://admin.example.com/", tls: TLSv1_2, fails: true}
    - &misdirected {from: out-1, to: "https://www.example.com/", headers: {host: admin.example.com}, status: 421, attempts: 0}
    - {<<: *misdirected, headers: {host: "ADMIN.example.com:443"}}
    - {<<: *misdirected, headers: {host: mesh.example.com}}
    - {<<: *misdirected, to: "https://maybe.example.com/"}
    - {from: out-1, to: "https://named.example.com/", client_cert: true, fails: true}
    - {from: out-1, to: "https://maybe.example.com/", saw: {x-forwarded-client-cert: "~^(?!.*client.example.org)"}}
    - {from: out-1, to: "https://maybe.example.com/", client_cert: true, saw: {x-forwarded-client-cert: "~DNS=client.example.org"}}
    - {from: out-1, to: "https://new.example.com/", tls: TLSv1_3}
    - {from: out-1, to: "https://new.example.com/", tls: TLSv1_2, fails: true}
    - {from: out-1, to: "https://tcp.example.com/", by: old, saw: {x-request-id: null}}
    - {from: out-1, to: "https://mesh.example.com/", client_cert: true, fails: true}
    - {from: web, to: "http://old.legacy/", peer: istio-system/edge, saw: {x-forwarded-client-cert: "~sa/web"}}
a-secret-in-another-namespace:
  config:
    Secret shop/www: &www {names: [www.example.com]}
    KubeGateway istio-system/edge: &kube
      gatewayClassName: istio
      addresses: [{type: Hostname, value: edge.istio-system.svc.cluster.local}]
      listeners: [{name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: www, namespace: shop}]}, allowedRoutes: {namespaces: {from: All}}}]
    HTTPRoute shop/www: &route {parentRefs: [{name: edge, namespace: istio-system}], rules: [{backendRefs: [{name: api, port: 80}]}]}
    ReferenceGrant shop/edge: {from: &from [{group: gateway.networking.k8s.io, kind: Gateway, namespace: istio-system}], to: [{group: "", kind: Secret, name: www}]}
  checks: [{from: out-1, to: "https://www.example.com/"}]
  then:
    - config:
        Secret shop/www: *www
        KubeGateway istio-system/edge: *kube
        HTTPRoute shop/www: *route
        ReferenceGrant shop/edge: {from: *from, to: [{group: "", kind: Secret, name: other}]}
      checks: [&refused {from: out-1, to: "https://www.example.com/", fails: true}]
    - config:  # credentialName is looked up in the proxy's namespace
        Secret shop/www: *www
        Secret istio-system/app: {names: [app.example.com]}
        Gateway shop/edge:
          selector: *edge
          servers:
            - {port: {number: 443, name: a, protocol: HTTPS}, hosts: [www.example.com], tls: {mode: SIMPLE, credentialName: www}}
            - {port: {number: 443, name: b, protocol: HTTPS}, hosts: [www.example.com.example.com], tls: {mode: SIMPLE, credentialName: shop/www}}
            - {port: {number: 443, name: c, protocol: HTTPS}, hosts: [app.example.com], tls: {mode: SIMPLE, credentialName: app}}
        VirtualService shop/www: {hosts: ["*"], gateways: [edge], http: [{route: *api}]}
      checks:
        - *refused
        - {<<: *refused, to: "https://www.example.com.example.com/", sni: www.example.com.example.com}
        - {from: out-1, to: "https://app.example.com/"}
auto-passthrough:
  config:
    Gateway istio-system/edge:
      selector: *edge
      servers: [{port: {number: 443, name: tls, protocol: TLS}, hosts: [api.shop.svc.cluster.local], tls: {mode: AUTO_PASSTHROUGH}}]
    ServiceEntry jobs/far:
      hosts: [api.example.org, db.example.org]
      location: MESH_INTERNAL
      resolution: STATIC
      subjectAltNames: ["spiffe://cluster.local/ns/shop/sa/api", "spiffe://cluster.local/ns/shop/sa/db"]
      ports: [{name: http, number: 80, protocol: HTTP, targetPort: 8443}]
      endpoints: [{address: 10.244.1.70}]
    DestinationRule jobs/api: {host: api.example.org, trafficPolicy: {tls: {mode: ISTIO_MUTUAL, sni: outbound_.80_._.api.shop.svc.cluster.local}}}
    DestinationRule jobs/db: {host: db.example.org, trafficPolicy: {tls: {mode: ISTIO_MUTUAL, sni: outbound_.8080_._.db.shop.svc.cluster.local}}}
  checks:
    - {from: batch, to: "http://api.example.org/", via: 192.0.2.1, peer: jobs/batch}
    - {from: batch, to: "http://db.example.org/", via: 192.0.2.1, fails: true}
    - {from: out-1, to: "https://www.example.com/", sni: outbound_.443_._.api.shop.svc.cluster.local, fails: true}
origination-checks-chain-and-name:  # the server's certificate is for *.example.com, among others
  config:
    ServiceEntry shop/outside:
      hosts: [a.example.com, a.b.example.com, root.example.com, careless.example.org]
      resolution: STATIC
      ports: [{name: http, number: 80, protocol: HTTP, targetPort: 443}]
      endpoints: [{address: 203.0.113.11}]
    DestinationRule shop/one-label: {host: a.example.com, trafficPolicy: {tls: {mode: SIMPLE}}}
    DestinationRule shop/two-labels: {host: a.b.example.com, trafficPolicy: {tls: {mode: SIMPLE}}}
    DestinationRule shop/careless: {host: careless.example.org, trafficPolicy: {tls: {mode: SIMPLE, insecureSkipVerify: true}}}
    DestinationRule shop/sidecar: {host: root.example.com, trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}}
  checks:
    - {from: web, to: "http://a.example.com/", saw: {kind: https, sni: a.example.com}}
    - {from: web, to: "http://a.b.example.com/", fails: true}
    - {from: web, to: "http://root.example.com/", fails: true}
    - {from: web, to: "http://careless.example.org/", via: out-1, saw: {kind: https}}
