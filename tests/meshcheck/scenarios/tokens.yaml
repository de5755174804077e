# RequestAuthentication: where tokens are found, where keys come from, and what claims mean.
locations:
  config:
    RequestAuthentication shop/api:
      selector: &api {matchLabels: {app: api}}
      jwtRules:
        - issuer: &login https://login.example.org
          jwks: $JWKS
          fromHeaders: [{name: x-token, prefix: "Token "}]
          fromParams: [t]
          fromCookies: [session]
          outputPayloadToHeader: x-payload
    RequestAuthentication shop/db: {selector: &db {matchLabels: {app: db}}, jwtRules: [{issuer: *login, jwks: $JWKS}]}
    AuthorizationPolicy shop/signed-in: &signed-in {rules: [{from: [{source: {requestPrincipals: ["*"]}}]}]}
  checks:
    - {from: web, to: "http://api/", token: {}, headers: {x-token: Token $TOKEN, x-payload: mine}, saw: {x-token: null, x-payload: "~^eyJ[^,]+$"}}
    - {from: web, to: "http://api/?t=$TOKEN", token: {}}
    - {from: web, to: "http://api/", token: {}, headers: {cookie: "a=b; session=$TOKEN"}}
    - {from: web, to: "http://api/?t=$TOKEN", token: {forged: true}, status: 401}
    - {from: web, to: "http://api/", jwt: {}, status: 403}
    - {from: web, to: "http://db:8080/?access_token=$TOKEN", token: {}}
    - {from: web, to: "http://db:8080/", headers: {authorization: Bearer nonsense}, status: 401}
    - {from: web, to: "http://db:8080/", headers: {authorization: Basic YTpi}, status: 403}
issuers-and-their-keys:
  config:
    RequestAuthentication shop/a:
      selector: *api
      jwtRules:
        - {issuer: *login, jwks: $JWKS}
        - {issuer: "http://one.example.org"}  # by OpenID discovery
        - {issuer: closed, jwksUri: "http://one.example.org:81/jwks"}
        - {issuer: no-key-set, jwksUri: "http://one.example.org/hello"}
    RequestAuthentication shop/b: {jwtRules: [{issuer: second, jwksUri: "http://two.example.org/jwks", audiences: [shop]}]}
    RequestAuthentication shop/bad-db: {selector: *db, jwtRules: [{issuer: *login, jwks: "{}"}]}
    AuthorizationPolicy shop/api: {selector: *api, action: DENY, rules: [{to: [{operation: {ports: ["8080"]}}], from: [{source: {requestPrincipals: [second/banned]}}]}]}
  checks:
    - {from: web, to: "http://api/"}
    - {from: web, to: "http://api/", jwt: {sub: banned}}
    - {from: web, to: "http://api/", jwt: {iss: "http://one.example.org"}}
    - {from: web, to: "http://api/", jwt: {iss: "http://one.example.org", forged: true}, status: 401}
    - {from: web, to: "http://api/", jwt: {iss: second, aud: [else, shop]}}
    - {from: web, to: "http://api/", jwt: {iss: second, aud: shop, sub: banned}, status: 403}
    - {from: web, to: "http://api/", jwt: {iss: closed}, status: 401}
    - {from: web, to: "http://api/", jwt: {iss: no-key-set}, status: 401}
    - {from: web, to: "http://api/", jwt: {iss: unlisted}, status: 401}
    - {from: web, to: "http://db:8080/", jwt: {}, status: 401}
    - {from: web, to: "http://db:8080/", jwt: {iss: second, aud: shop}}
claims:
  config:
    RequestAuthentication shop/api:
      selector: *api
      jwtRules: [{issuer: *login, jwks: $JWKS, spaceDelimitedClaims: [roles], outputClaimToHeaders: [{header: x-team, claim: org.team}]}]
    AuthorizationPolicy shop/api:
      selector: *api
      rules:
        - when: [{key: "request.auth.claims[org][team]", values: ["sail*"]}]
        - when: [{key: "request.auth.claims[scope]", values: [write]}]
        - when: [{key: "request.auth.claims[roles]", values: [admin]}]
        - when: [{key: request.auth.audiences, values: [shop]}]
        - when: [{key: request.auth.presenter, values: [app]}]
        - from: [{source: {requestPrincipals: ["*/root", "https://login.example.org/ops-*"]}}]
  checks:
    - {from: web, to: "http://api/", jwt: {org: {team: sailors}}, saw: {x-team: sailors}}
    - {from: web, to: "http://api/", jwt: {scope: read write}}
    - {from: web, to: "http://api/", jwt: {roles: user admin}}
    - {from: web, to: "http://api/", jwt: {aud: [else, shop]}}
    - {from: web, to: "http://api/", jwt: {azp: app}}
    - {from: web, to: "http://api/", jwt: {sub: root}}
    - {from: web, to: "http://api/", jwt: {sub: ops-1}}
    - {from: web, to: "http://api/", jwt: {sub: groot, scope: rewrite, org: {team: rowers}}, status: 403}
    - {from: web, to: "http://api/", jwt: {org: [1, null], scope: {write: true}, roles: 7}, status: 403}
    - {from: web, to: "http://api/", jwt: {sub: [root]}, status: 401}
a-shared-secret:
  config:
    RequestAuthentication shop/api:
      selector: *api
      jwtRules: [{issuer: *login, jwks: '{"keys": [{"kty": "oct", "k": "c2l4dGVlbiBieXRlcyBhbmQgc2l4dGVlbiBtb3JlISE"}]}'}]
    AuthorizationPolicy shop/signed-in: *signed-in
  checks:
    - {from: web, to: "http://api/", jwt: {secret: "sixteen bytes and sixteen more!!"}}
    - {from: web, to: "http://api/", jwt: {secret: "sixteen bytes and sixteen others"}, status: 401}
    - {from: web, to: "http://api/", jwt: {}, status: 401}
