# Ways around an AuthorizationPolicy that must stay closed.
paths-in-every-normalization-mode:  # the policy, the route and the application all see the same path
  mesh: {pathNormalization: {normalization: NONE}}
  config: &paths
    AuthorizationPolicy shop/api: {selector: &api {matchLabels: {app: api}}, action: DENY, rules: [{to: [{operation: {ports: ["8080"], paths: [/a/admin]}}]}]}
    VirtualService shop/api:
      hosts: [api]
      http: [{match: [{uri: {exact: /a/tea}}], directResponse: {status: 418}}, {route: &route [{destination: {host: api, port: {number: 80}}}]}]
  checks:
    - &denied {from: old, to: "http://api.shop/a/admin", status: 403, attempts: 0}
    - {<<: *denied, to: "http://api.shop/a/admin?x=/public"}
    - {<<: *denied, to: "http://api.shop/a/admin#public", status: "~40[03]", depends_on: a client that sends the fragment}
    - {from: old, to: "http://api.shop/public?x=/a/admin"}
    - {from: web, to: "http://api/a/x/../admin", saw: {path: /a/x/../admin}}
    - {from: web, to: "http://api/a/x/../tea", saw: {path: /a/x/../tea}}
    - {from: web, to: 'http://api/a\admin', saw: {path: '/a\admin'}}
    - &doubled {from: web, to: "http://api/a//admin", saw: {path: /a//admin}}
    - &encoded {from: web, to: "http://api/a%2Fadmin", saw: {path: /a%2Fadmin}}
  then:
    - mesh: {pathNormalization: {normalization: BASE}}
      config: *paths
      checks:
        - &dots {<<: *denied, to: "http://api.shop/a/x/../admin"}
        - &encoded-dots {<<: *denied, to: "http://api.shop/a/x/%2e%2E/./admin"}
        - &backslash {<<: *denied, to: 'http://api.shop/a\admin'}
        - {<<: *denied, to: "http://api.shop/a/%61dmin"}
        - {from: web, to: "http://api/a/x/../tea", status: 418}
        - {from: old, to: "http://api.shop/a/admin/../b?c=/../d", saw: {path: "/a/b?c=/../d"}}
        - *doubled
        - *encoded
    - mesh: {pathNormalization: {normalization: MERGE_SLASHES}}
      config: *paths
      checks:
        - *dots
        - *backslash
        - &merged {<<: *denied, to: "http://api.shop//a///admin"}
        - {from: web, to: "http://api/a//tea", status: 418}
        - {from: old, to: "http://api.shop/a//b", saw: {path: /a/b}}
        - *encoded
    - mesh: {pathNormalization: {normalization: DECODE_AND_MERGE_SLASHES}}
      config: *paths
      checks:
        - *encoded-dots
        - *backslash
        - *merged
        - {<<: *denied, to: "http://api.shop/a%2fadmin"}
        - {<<: *denied, to: "http://api.shop/a%5C%2Fadmin"}
        - {<<: *denied, to: "http://api.shop/a/x%2F..%2Fadmin"}
        - {from: web, to: "http://api/a%2Ftea", status: 418}
        - {from: old, to: "http://api.shop/a%2Fb", saw: {path: /a/b}}
hosts-methods-and-headers:
  config:
    AuthorizationPolicy shop/api:
      selector: *api
      action: DENY
      rules:
        - to: [{operation: {hosts: [admin.example.com, "*.Inner.example.com"]}}]
        - when: [{key: "request.headers[host]", values: [one.example.com]}]
        - when: [{key: "request.headers[:authority]", values: [two.example.com]}]
        - to: [{operation: {methods: [DELETE]}}]
        - when: [{key: "request.headers[x-role]", values: [guest, "temp-*", "*-intern"]}]
    AuthorizationPolicy shop/db: {selector: &db {matchLabels: {app: db}}, rules: [{to: [{operation: {notMethods: [POST]}}]}]}
    VirtualService shop/api: {hosts: [api], http: [{headers: {request: {set: {x-plan: free}}}, route: *route}]}
  checks:
    - {from: old, to: "http://api.shop/", headers: {host: www.example.com, x-role: staff}}
    - &refused {from: old, to: "http://api.shop/", headers: {host: ADMIN.example.Com}, status: 403, attempts: 0}
    - {<<: *refused, headers: {host: a.inner.EXAMPLE.com}}
    - {<<: *refused, headers: {host: ONE.example.com}}
    - {<<: *refused, headers: {host: TWO.example.com}}
    - {<<: *refused, headers: {host: "admin.example.com:80"}}
    - {<<: *refused, headers: {host: "a.inner.example.com:1234"}}
    - {from: old, to: "h2://api.shop:9090/", method: delete, status: "~40[03]", attempts: 0, depends_on: the proxy's parser}
    - {from: old, to: "h2://db-0:8080/", method: Post, status: "~40[03]", attempts: 0, depends_on: the proxy's parser}
    - {from: old, to: "h2://db-0:8080/", method: PUT}
    - {<<: *refused, headers: {x-role: "  guest\t "}}
    - {<<: *refused, headers: {x-role: staff}, repeated: {x-role: guest}}
    - {<<: *refused, headers: {x-role: guest}, repeated: {x-role: staff}}
    - {<<: *refused, headers: {x-role: staff}, repeated: {x-role: temp-1}}
    - {<<: *refused, headers: {x-role: an-intern}, repeated: {x-role: staff}}
    - {from: web, to: "http://api/", headers: {x-plan: gold}, repeated: {x-plan: gold}, saw: {x-plan: free}}
identities-alike-on-tcp-and-http:  # api allows whom db denies: web and batch by turns
  config:
    AuthorizationPolicy shop/api: {selector: *api, rules: &exact [{from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]}]}
    AuthorizationPolicy shop/db: {selector: *db, action: DENY, rules: *exact}
  checks: &web
    - &web-in {from: web, to: "http://api/"}
    - {from: web, to: "tcp://api:9000"}
    - {from: web, to: "http://db:8080/", status: 403}
    - {from: web, to: "tcp://db:5432", fails: true}
    - {from: batch, to: "http://api.shop/", status: 403}
    - {from: batch, to: "tcp://api.shop:9000", fails: true}
    - {from: batch, to: "http://db.shop:8080/"}
    - {from: batch, to: "tcp://db.shop:5432"}
    - {from: old, to: "http://api.shop/", headers: {x-forwarded-client-cert: "URI=spiffe://cluster.local/ns/shop/sa/web"}, status: 403}
  then:
    - config:
        AuthorizationPolicy shop/api: {selector: *api, rules: &prefix [{from: [{source: {principals: [cluster.local/ns/jobs/*]}}]}]}
        AuthorizationPolicy shop/db: {selector: *db, action: DENY, rules: *prefix}
      checks: &batch
        - {from: batch, to: "http://api.shop/"}
        - {from: batch, to: "tcp://api.shop:9000"}
        - {from: batch, to: "http://db.shop:8080/", status: 403}
        - {from: batch, to: "tcp://db.shop:5432", fails: true}
        - &web-out {from: web, to: "http://api/", status: 403}
        - {from: web, to: "tcp://api:9000", fails: true}
        - {from: web, to: "http://db:8080/"}
        - {from: web, to: "tcp://db:5432"}
    - config:
        AuthorizationPolicy shop/api: {selector: *api, rules: &suffix [{from: [{source: {principals: ["*/sa/web"]}}]}]}
        AuthorizationPolicy shop/db: {selector: *db, action: DENY, rules: *suffix}
      checks: *web
    - config:
        AuthorizationPolicy shop/api: {selector: *api, rules: &namespace [{from: [{source: {namespaces: ["*obs"]}}]}]}
        AuthorizationPolicy shop/db: {selector: *db, action: DENY, rules: *namespace}
      checks: *batch
    - config:
        AuthorizationPolicy shop/api: {selector: *api, rules: &own [{from: [{source: {serviceAccounts: [web, batch]}}]}]}
        AuthorizationPolicy shop/db: {selector: *db, action: DENY, rules: *own}
      checks: *web
    - config:
        AuthorizationPolicy shop/api: {selector: *api, rules: &account [{from: [{source: {serviceAccounts: [jobs/batch]}}]}]}
        AuthorizationPolicy shop/db: {selector: *db, action: DENY, rules: *account}
      checks: *batch
    - mesh: {trustDomainAliases: [before.example]}
      config:
        AuthorizationPolicy shop/api: {selector: *api, rules: &alias [{from: [{source: {principals: [before.example/ns/shop/sa/web, else.example/ns/jobs/sa/batch]}}]}]}
        AuthorizationPolicy shop/db: {selector: *db, action: DENY, rules: *alias}
      checks: *web
    - config:  # none of these is a pattern that web fits
        AuthorizationPolicy shop/api:
          selector: *api
          rules: &literal
            - from: [{source: {principals: [cluster.local/ns/shop/sa/w.b, "*/sa/w.b", "cluster.local/ns/sh.p/*", "*/sa/[w]eb"]}}]
            - from: [{source: {namespaces: [sh.p, "[s]hop", "s.*", "shop|x", web]}}]
            - from: [{source: {serviceAccounts: [shop/w.b, sh.p/web, shop/we]}}]
            - from: [{source: {namespaces: [jobs]}}]
        AuthorizationPolicy shop/db: {selector: *db, action: DENY, rules: *literal}
      checks: *batch
peer-authentication-at-every-level:
  config:
    PeerAuthentication istio-system/default: &strict {mtls: {mode: STRICT}}
    PeerAuthentication shop/default: {mtls: {mode: UNSET}}
    PeerAuthentication shop/api: {selector: *api, portLevelMtls: {"8080": {mode: PERMISSIVE}, "9000": {mode: UNSET}, "8081": {mode: DISABLE}}}
    PeerAuthentication shop/db: {selector: *db, mtls: {mode: PERMISSIVE}, portLevelMtls: {"5432": {mode: STRICT}}}
  checks:
    - {from: old, to: "http://web.shop/", fails: true}
    - {from: old, to: "http://api.shop/"}
    - {from: web, to: "http://api/", peer: shop/web}
    - {from: old, to: "tcp://api.shop:9000", fails: true}
    - {from: old, to: "http://api-v1:8081/"}
    - {from: old, to: "http://db.shop:8080/"}
    - {from: old, to: "tcp://db.shop:5432", fails: true}
  then:
    - config:
        PeerAuthentication istio-system/default: *strict
        PeerAuthentication shop/default: {mtls: {mode: DISABLE}}
        PeerAuthentication shop/api: {selector: *api, portLevelMtls: {"8080": {mode: STRICT}, "8081": {mode: STRICT}, "9000": {mode: UNSET}}}
        PeerAuthentication shop/db: {selector: *db, <<: *strict, portLevelMtls: {"5432": {mode: DISABLE}}}
      checks:
        - {from: old, to: "http://web.shop/"}
        - {from: batch, to: "http://web.shop/", peer: null}
        - {from: old, to: "http://api.shop/", fails: true}
        - {from: web, to: "http://api/", peer: shop/web}
        - {from: old, to: "tcp://api.shop:9000"}
        - {from: old, to: "http://api-v1:8081/", fails: true}
        - {from: old, to: "http://db.shop:8080/", fails: true}
        - {from: old, to: "tcp://db.shop:5432"}
what-cannot-be-read-denies:
  config:
    AuthorizationPolicy shop/bad-api: {selector: *api, action: DENY, rules: [{when: [{key: request.mood, values: [bad]}]}]}
    AuthorizationPolicy shop/bad-db: {selector: *db, rules: [{from: [{source: {notIpBlocks: [10.0.0.0/99]}}]}]}
    AuthorizationPolicy shop/bad-web: {selector: &own-web {matchLabels: {app: web}}, action: CUSTOM, provider: {name: missing}, rules: [{}]}
  checks: &all-denied
    - *web-out
    - {from: web, to: "http://db:8080/", status: 403}
    - {from: batch, to: "http://web.shop/", status: 403}
  then:
    - config:  # ports are the workload's, not the Service's
        AuthorizationPolicy shop/bad-api: {selector: *api, action: DENY, rules: [{to: [{operation: {ports: ["80", "9090"]}}]}]}
      checks: [*web-in, {from: web, to: "h2://api:9090/", status: 403}]
    - config:
        AuthorizationPolicy shop/bad-api: {selector: *api, action: DENY, rules: none}
        AuthorizationPolicy shop/bad-db: {selector: *db, rules: [{from: [{source: {principal: [cluster.local/ns/jobs/sa/batch]}}]}]}
        AuthorizationPolicy shop/bad-web: {selector: *own-web, action: REFUSE, rules: [{}]}
      checks: *all-denied
authorizers:
  mesh:
    extensionProviders:
      - {name: grpc, envoyExtAuthzGrpc: {service: one.example.org, port: 8001}}
      - {name: down, envoyExtAuthzHttp: {service: one.example.org, port: 8002}}
      - {name: open, envoyExtAuthzHttp: {service: one.example.org, port: 8002, failOpen: true}}
  config:
    ServiceEntry shop/gate:
      hosts: [one.example.org]
      resolution: DNS
      ports: [{name: grpc, number: 8001, protocol: GRPC}, {name: http, number: 8002, protocol: HTTP}]
    AuthorizationPolicy shop/api: {selector: *api, action: CUSTOM, provider: {name: grpc}, rules: &inner [{to: [{operation: {paths: ["/in*"]}}]}]}
    AuthorizationPolicy shop/db: {selector: *db, action: CUSTOM, provider: {name: down}, rules: *inner}
    AuthorizationPolicy shop/web: {selector: *own-web, action: CUSTOM, provider: {name: open}, rules: *inner}
    AuthorizationPolicy shop/last-word: {action: DENY, rules: [{to: [{operation: {ports: ["8080"], paths: [/in/never]}}]}]}
  checks:
    - *web-in
    - {from: web, to: "http://api/in", status: 403, attempts: 0}
    - {from: web, to: "http://api/in", headers: {x-let-in: "yes", x-user: root}, saw: {x-user: "spiffe://cluster.local/ns/shop/sa/web"}}
    - {from: web, to: "http://api/in", headers: {x-let-in: "yes"}, repeated: {x-let-in: "no"}, status: 403}
    - {from: web, to: "http://api/in", headers: {x-let-in: "no"}, repeated: {x-let-in: "yes"}, status: 403}
    - {from: web, to: "http://api/in", headers: {x-note: "\xff\xfe"}, status: 403, attempts: 0}
    - {from: web, to: "http://api/in/never", headers: {x-let-in: "yes"}, status: 403}
    - {from: web, to: "http://db:8080/"}
    - {from: web, to: "http://db:8080/in", status: 403, attempts: 0}
    - {from: batch, to: "http://web.shop/in"}
    - {from: batch, to: "http://web.shop/in/never", status: 403}
the-client-behind-a-load-balancer:
  mesh: {defaultConfig: {gatewayTopology: {numTrustedProxies: 1}}}
  config:
    Gateway istio-system/edge: {selector: {istio: edge}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}]}
    VirtualService shop/www: &www {hosts: [www.example.com], gateways: [istio-system/edge], http: [{route: *route}]}
    AuthorizationPolicy istio-system/edge: &blocks
      selector: {matchLabels: {istio: edge}}
      action: DENY
      rules: [{from: [{source: {remoteIpBlocks: [198.51.100.0/24]}}, {source: {ipBlocks: [203.0.113.12]}}]}]
  checks:
    - {from: out-1, to: "http://www.example.com/", headers: {x-forwarded-for: 198.51.100.7}, status: 403}
    - {from: out-1, to: "http://www.example.com/", headers: {x-forwarded-for: "192.0.2.1, 198.51.100.7"}, status: 403}
    - {from: out-1, to: "http://www.example.com/", headers: {x-forwarded-for: "198.51.100.7, 192.0.2.1"}, saw: {x-envoy-external-address: 192.0.2.1}}
    - {from: out-2, to: "http://www.example.com/", headers: {x-forwarded-for: 192.0.2.1}, status: 403}
  then:
    - mesh: {defaultConfig: {gatewayTopology: {proxyProtocol: {}}}}
      config:
        Gateway istio-system/edge:
          selector: {istio: edge}
          servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}, {port: {number: 9000, name: tcp, protocol: TCP}, hosts: ["*"]}]
        VirtualService shop/www: {<<: *www, tcp: [{route: [{destination: {host: api, port: {number: 9000}}}]}]}
        AuthorizationPolicy istio-system/edge: *blocks
      checks:
        - {from: out-1, to: "http://www.example.com/", proxy_protocol: 192.0.2.1, saw: {x-forwarded-for: 192.0.2.1}}
        - {from: out-1, to: "http://www.example.com/", proxy_protocol: 198.51.100.7, headers: {x-forwarded-for: 192.0.2.1}, status: 403}
        - {from: out-1, to: "http://www.example.com/", fails: true}
        - {from: out-1, to: "tcp://www.example.com:9000", proxy_protocol: 192.0.2.1}
        - {from: out-1, to: "tcp://www.example.com:9000", proxy_protocol: 198.51.100.7, fails: true}
target-refs:
  config:
    Pod istio-system/edge:
      $labels: {istio: edge, gateway.networking.k8s.io/gateway-name: edge}
      serviceAccountName: edge
      containers: [{name: app, image: app}]
      $beside: {status: {podIP: 10.244.1.70, conditions: [{type: Ready, status: "True"}]}}
    KubeGateway istio-system/edge:
      gatewayClassName: istio
      addresses: [{type: Hostname, value: edge.istio-system.svc.cluster.local}]
      listeners: [{name: http, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}]
    HTTPRoute shop/www: {parentRefs: [{name: edge, namespace: istio-system}], rules: [{backendRefs: [{name: api, port: 80}]}]}
    AuthorizationPolicy istio-system/edge:
      targetRefs: [&gateway {group: gateway.networking.k8s.io, kind: Gateway, name: edge}]
      action: DENY
      rules: [{to: [{operation: {paths: [/admin]}}]}]
    AuthorizationPolicy istio-system/other: {targetRefs: [{<<: *gateway, name: other}], action: DENY, rules: [{}]}
    AuthorizationPolicy shop/not-ours: {targetRefs: [*gateway], action: DENY, rules: [{}]}
    RequestAuthentication istio-system/edge: {targetRefs: [*gateway], jwtRules: [{issuer: "https://login.example.org", jwks: $JWKS}]}
  checks:
    - {from: out-1, to: "http://www.example.com/"}
    - {from: out-1, to: "http://www.example.com/admin", status: 403}
    - {from: out-1, to: "http://www.example.com/", jwt: {forged: true}, status: 401}
    - {from: web, to: "http://api/admin", jwt: {forged: true}}
