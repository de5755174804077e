# Only with `--proxy ambient`. The node proxies' policies, and `security.yaml` as it is written for a waypoint.
nodes-alone:
  config: &direct
    Namespace shop: {$labels: {istio.io/use-waypoint: none}}
  checks:
    - {from: web, to: "http://api/", by: [api-v1, api-v2], saw: {x-envoy-attempt-count: null}}
    - {from: batch, to: "tcp://api.shop:9000", by: [api-v1, api-v2]}
    - {from: batch, to: "http://api-v1:8081/", by: api-v1}
    - {from: web, to: "tcp://db:5432"}
    - {from: web, to: "http://old.legacy/", by: old}
    - {from: web, to: "http://one.example.org/", by: out-1}
    - {from: old, to: "http://api.shop/"}
    - {from: web, to: "tcp://api-v1:15006", fails: true, depends_on: the ports that the proxy has}
  then:
    - config: *direct
      unready: [api-v1]
      checks: [{from: web, to: "http://api/", by: [api-v2]}]
    - config: *direct
      control: down
      checks: [{from: web, to: "http://api/"}]
strict-and-its-exceptions:
  config:
    <<: *direct
    PeerAuthentication istio-system/default: &strict {mtls: {mode: STRICT}}
    PeerAuthentication shop/api: {selector: &api {matchLabels: {app: api}}, portLevelMtls: {"9000": {mode: PERMISSIVE}}}
  checks:
    - {from: old, to: "http://api.shop/", fails: true}
    - {from: old, to: "tcp://db.shop:5432", fails: true}
    - {from: old, to: "tcp://api.shop:9000"}
    - {from: batch, to: "http://api.shop/"}
    - {from: web, to: "tcp://db:5432"}
policies-at-the-node:
  config:
    <<: *direct
    AuthorizationPolicy shop/api:
      selector: *api
      rules:
        - from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}]
        - {from: [{source: {namespaces: [jobs]}}], to: [{operation: {ports: ["9000"]}}]}
        - from: [{source: {ipBlocks: [10.244.1.60]}}]
          to: [{operation: {ports: ["8081"]}}]
        - to: [{operation: {methods: [GET]}}]
    AuthorizationPolicy shop/db: {selector: {matchLabels: {app: db}}, action: DENY, rules: [{to: [{operation: {ports: ["8080"], paths: [/admin]}}]}]}
  checks:
    - {from: web, to: "http://api/"}
    - {from: batch, to: "tcp://api.shop:9000"}
    - {from: batch, to: "http://api.shop/", fails: true}
    - {from: old, to: "http://api-v1:8081/"}
    - {from: old, to: "http://api.shop/", fails: true}
    - {from: web, to: "http://db:8080/", fails: true}
    - {from: web, to: "tcp://db:5432"}
policies-at-the-waypoint:
  config:
    PeerAuthentication istio-system/default: *strict
    AuthorizationPolicy shop/api:
      targetRefs: &service [{kind: Service, group: "", name: api}]
      rules:
        - to: [{operation: {methods: [GET], paths: ["/public/*"], notPaths: [/public/secret]}}]
        - from: [{source: {namespaces: [jobs]}}]
          when: [{key: "request.headers[x-role]", values: [admin]}]
        - {from: [{source: {principals: [cluster.local/ns/shop/sa/web]}}], to: [{operation: {ports: ["9000"]}}]}
    AuthorizationPolicy shop/admin:
      targetRefs: [{kind: Gateway, group: gateway.networking.k8s.io, name: waypoint}]
      action: DENY
      rules: [{to: [{operation: {ports: ["80"], paths: ["/admin*"]}}]}]
  checks:
    - {from: web, to: "http://api/public/a?b=c", by: [api-v1, api-v2]}
    - {from: web, to: "http://api/public/secret", status: 403, attempts: 0}
    - {from: web, to: "http://api/public/a/../secret", status: 403}
    - {from: web, to: "http://api/public/a", method: PUT, status: 403}
    - {from: batch, to: "http://api.shop/", headers: {x-role: admin}}
    - {from: batch, to: "http://api.shop/%61dmin", headers: {x-role: admin}, status: 403}
    - {from: web, to: "http://api/", headers: {x-role: admin}, status: 403}
    - {from: web, to: "tcp://api:9000"}
    - {from: batch, to: "tcp://api.shop:9000", fails: true}
    - {from: batch, to: "http://web.shop/", headers: {x-forwarded-client-cert: forged}, saw: {x-forwarded-client-cert: null, x-forwarded-proto: http}}
tokens-at-the-waypoint:
  config:
    RequestAuthentication shop/api:
      targetRefs: *service
      jwtRules: [{issuer: "https://login.example.org", audiences: [shop], jwks: $JWKS, outputClaimToHeaders: [{header: x-sub, claim: sub}]}]
    AuthorizationPolicy shop/api:
      targetRefs: *service
      action: DENY
      rules: [{to: [{operation: {ports: ["80"], paths: [/staff]}}], when: [{key: "request.auth.claims[groups]", notValues: [staff]}]}]
  checks:
    - {from: web, to: "http://api/", headers: {x-sub: pretend}, saw: {x-sub: null}}
    - {from: web, to: "http://api/", jwt: {aud: shop}, saw: {x-sub: user, authorization: null}}
    - {from: web, to: "http://api/", jwt: {aud: shop, forged: true}, status: 401}
    - {from: web, to: "http://api/staff", jwt: {aud: shop}, status: 403}
    - {from: web, to: "http://api/staff", jwt: {aud: shop, groups: [staff]}}
a-gateway-reaches-ambient-pods:
  config:
    PeerAuthentication istio-system/default: *strict
    Gateway istio-system/edge: {selector: {istio: edge}, servers: [{port: {number: 80, name: http, protocol: HTTP}, hosts: ["*"]}]}
    VirtualService shop/www: {hosts: [www.example.com], gateways: [istio-system/edge], http: [{route: [{destination: {host: api, port: {number: 80}}}]}]}
    AuthorizationPolicy shop/api: {selector: *api, rules: [{from: [{source: {serviceAccounts: [istio-system/edge]}}]}]}
  checks:
    - {from: out-1, to: "http://www.example.com/", by: [api-v1, api-v2], saw: {x-envoy-peer-metadata: null}}
    - {from: web, to: "http://api/", status: 503, attempts: 0}
