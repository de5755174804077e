# Less common fields of Sidecar, DestinationRule, VirtualService and MeshConfig.
sidecar-listeners:
  mesh: {proxyHttpPort: 15002, accessLogFile: /dev/stdout, accessLogFormat: "seen %REQ(:PATH)% %RESPONSE_CODE% %UPSTREAM_CLUSTER_RAW%\n"}
  config:
    Sidecar shop/api:
      workloadSelector: {labels: {app: api}}
      ingress: [{port: {number: 8080, name: http, protocol: HTTP}, defaultEndpoint: "127.0.0.1:8081"}]
    Sidecar shop/web:
      workloadSelector: {labels: {app: web}}
      egress: [{port: {number: 9000, name: tcp, protocol: TCP}, bind: 127.0.0.1, captureMode: NONE, hosts: [legacy/*]}, {hosts: ["*/*"]}]
    Sidecar jobs/default:
      egress: [{hosts: ["*/*"]}]
      outboundTrafficPolicy: {mode: ALLOW_ANY, egressProxy: {host: old.legacy.svc.cluster.local, port: {number: 9000}}}
  checks:
    - {from: web, to: "http://api/a", peer: shop/web, saw: {port: 8081}, logged: {web: 'seen /a 200 outbound\|80\|\|api.shop'}}
    - {from: web, to: "tcp://127.0.0.1:9000", by: old}
    - {from: db-0, to: "http://127.0.0.1:15002/", headers: {host: "old.legacy.svc.cluster.local:80"}, by: old}
    - {from: batch, to: "tcp://192.0.2.1:1234", by: old}
hashing-subsets-and-redirects:
  config:
    DestinationRule shop/api:
      host: api
      trafficPolicy: {loadBalancer: {consistentHash: {useSourceIp: true}}}
      subsets:
        - {name: maglev, labels: &all {app: api}, trafficPolicy: {loadBalancer: {consistentHash: {httpHeaderName: x-user, maglev: {tableSize: 101}}}}}
        - {name: query, labels: *all, trafficPolicy: {loadBalancer: {consistentHash: {httpQueryParameterName: user}}}}
        - {name: plain, labels: *all, trafficPolicy: {tls: {mode: DISABLE}}}
    DestinationRule legacy/old: {host: old, trafficPolicy: {connectionPool: {http: {useClientProtocol: true}}}}
    VirtualService shop/api:
      hosts: [api]
      http:
        - {match: [{uri: {prefix: /maglev}}], route: [{destination: {host: api, subset: maglev}}]}
        - {match: [{uri: {prefix: /query}}], route: [{destination: {host: api, subset: query}}]}
        - {match: [{uri: {prefix: /plain}}], route: [{destination: {host: api, subset: plain}}]}
        - {match: [{uri: {prefix: /port}}], redirect: {authority: www.example.com, port: 8443, scheme: https}}
        - {match: [{uri: {prefix: /default}}], redirect: {scheme: https, derivePort: FROM_PROTOCOL_DEFAULT}}
        - {match: [{uri: {prefix: /was/}}], redirect: {prefixRewrite: /now/}}
        - route: [{destination: {host: api}}]
  checks:
    - {from: web, to: "http://api/", sticky: true, count: 20, peer: shop/web}
    - {from: web, to: "tcp://api:9000", sticky: true, count: 20}
    - {from: web, to: "http://api/maglev", headers: {x-user: a}, sticky: true, count: 20}
    - {from: web, to: "http://api/maglev", by: [api-v1, api-v2]}
    - {from: web, to: "http://api/query?user=a", sticky: true, count: 20}
    - {from: web, to: "http://api/query", by: [api-v1, api-v2]}
    - {from: web, to: "http://api/plain", sticky: true, count: 20, peer: null}
    - {from: web, to: "http://old.legacy/", saw: {protocol: HTTP/1.1}}
    - {from: web, to: "h2://old.legacy/", saw: {protocol: HTTP/2}}
    - {from: web, to: "http://api/port", status: 301, reply: {location: "https://www.example.com:8443/port"}}
    - {from: web, to: "http://api/default", status: 301, reply: {location: "https://api/default"}}
    - {from: web, to: "http://api/was/a", status: 301, reply: {location: "http://api/now/a"}}
http-and-grpc-routes:
  config:
    Service shop/v2: {clusterIP: 10.96.0.22, selector: {version: v2}, ports: [{name: http, port: 80, targetPort: 8080}, {name: grpc, port: 9090}]}
    HTTPRoute shop/api:  # from the weakest match to the strongest
      parentRefs: [{group: "", kind: Service, name: api, port: 80}]
      rules:
        - {matches: [{path: &a {value: /a}}], backendRefs: &api [{name: api, port: 80}], filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: x-rule, value: prefix}], remove: [x-b]}}]}
        - {matches: [{path: *a, queryParams: [{name: q, value: "1"}]}], backendRefs: *api, filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {add: [{name: x-rule, value: query}]}}]}
        - {matches: [{path: *a, headers: [{name: X-A, value: "1"}]}], backendRefs: [{name: v2, port: 80}], filters: [{type: URLRewrite, urlRewrite: {hostname: header.test}}]}
        - {matches: [{path: *a, method: PUT}], filters: [{type: RequestRedirect, requestRedirect: {hostname: method.test, port: 81}}]}
        - {matches: [{path: {value: /a/slow}}], backendRefs: *api, timeouts: {request: 200ms}}
        - {matches: [{path: {type: Exact, value: /a/slow}}], backendRefs: [{name: old, namespace: legacy, port: 80}], filters: [{type: RequestMirror, requestMirror: {backendRef: {name: v2, port: 80}}}]}
    GRPCRoute shop/api:
      parentRefs: [{group: "", kind: Service, name: api, port: 9090}]
      rules:
        - {matches: [{method: {service: shop.Api}}], backendRefs: [{name: api, port: 9090}]}
        - {matches: [{method: {service: shop.Api, method: New}}], backendRefs: [{name: v2, port: 9090}]}
  checks:
    - {from: web, to: "http://api/a/b", headers: {x-b: "1"}, saw: {x-rule: prefix, x-b: null}}
    - {from: web, to: "http://api/a?q=1", reply: {x-rule: query}}
    - {from: web, to: "http://api/a?q=1", headers: {x-a: "1"}, by: api-v2, saw: {host: header.test}}
    - {from: web, to: "http://api/a?q=1", headers: {x-a: "1"}, method: PUT, status: 302, reply: {location: "http://method.test:81/a?q=1"}}
    - {from: web, to: "http://api/a/slow/x", method: PUT, headers: {x-sleep: 3}, status: 504, count: 1}
    - {from: web, to: "http://api/a/slow", by: old, copied_to: api-v2}
    - {from: web, to: "http://api/ab", status: 404}
    - {from: web, to: "h2://api:9090/shop.Api/New", by: [api-v2]}
    - {from: web, to: "h2://api:9090/shop.Api/Get", by: [api-v1, api-v2]}
    - {from: web, to: "h2://api:9090/shop.Else/Get", status: 404}
proxyless-grpc:
  config:
    DestinationRule shop/api:
      host: api
      subsets:
        - {name: v1, labels: {version: v1}}
        - {name: v2, labels: {version: v2}}
        - {name: hashed, labels: *all, trafficPolicy: {loadBalancer: {consistentHash: {httpHeaderName: x-user}}}}
    VirtualService shop/api:
      hosts: [api]
      http:
        - {match: [{uri: {exact: /a.B/Split}}], route: [{destination: &v1 {host: api, subset: v1}, weight: 20}, {destination: &v2 {host: api, subset: v2}, weight: 80}]}
        - {match: [{uri: {exact: /a.B/Retry}}], route: [{destination: *v1}], retries: {attempts: 2, retryOn: unavailable}}
        - {match: [{uri: {exact: /a.B/Fault}}], route: [{destination: *v1}], fault: {abort: {grpcStatus: NOT_FOUND, percentage: {value: 100}}}}
        - {match: [{uri: {exact: /a.B/Slow}}], route: [{destination: *v2}], timeout: 1s}
        - {match: [{uri: {exact: /a.B/Hash}}], route: [{destination: {host: api, subset: hashed}}]}
  checks:
    - {from: rpc, to: "xds:///api.shop.svc.cluster.local:9090/a.B/Split", share: {api-v1: 0.2, api-v2: 0.8}}
    - {from: rpc, to: "xds:///api.shop.svc.cluster.local:9090/a.B/Retry", headers: {x-status: 503, x-fail-first: 2, x-trailers-only: "yes"}, attempts: 3}
    - {from: rpc, to: "xds:///api.shop.svc.cluster.local:9090/a.B/Fault", status: NOT_FOUND, attempts: 0}
    - {from: rpc, to: "xds:///api.shop.svc.cluster.local:9090/a.B/Slow", headers: {x-sleep: 3}, status: DEADLINE_EXCEEDED, count: 1}
    - {from: rpc, to: "xds:///api.shop.svc.cluster.local:9090/a.B/Hash", headers: {x-user: a}, sticky: true, count: 20}
