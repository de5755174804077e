apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: routes}
spec:
  hosts: [api, "a_b", "*.example.com", a.example.com] # error: spec.hosts[1]
  # error: spec.hosts[3]
  http:
    - match:
        - uri: {regex: "/(?!a)"} # error: spec.http[0].match[0].uri.regex
        - 7 # error: spec.http[0].match[1]
        - urii: {exact: /} # error: spec.http[0].match[2].urii
        - headers: {"a b": {}, x: {exact: 1}} # error: spec.http[0].match[3].headers["a b"]
          # error: spec.http[0].match[3].headers["x"].exact
        - {uri: {prefix: ""}, port: "80", without_headers: {a: {regex: "*"}}}
      route: &route [{destination: {host: api}}]
    - routes: *route # error: spec.http[1].routes
    - route: [{destination: {host: a}}, {destination: {host: b}}] # error: spec.http[2].route
    - route: *route
      timeout: -1s # error: spec.http[3].timeout
      rewrite: {uriRegexRewrite: {match: "(a)", rewrite: '\2'}} # error: spec.http[3].rewrite.uriRegexRewrite.rewrite
      retries: {attempts: 1, retryOn: "5xx,nope"} # error: spec.http[3].retries.retryOn
      fault: {abort: {httpStatus: 99}} # error: spec.http[3].fault.abort.httpStatus
      headers:
        request:
          set: {host: a, ":path": /} # error: spec.http[3].headers.request.set[":path"]
          add: {a: 100%, b: "%HOSTNAME%"} # error: spec.http[3].headers.request.add["a"]
    - redirect: {uri: "/a\n", redirectCode: 304} # error: spec.http[4].redirect.uri
      # error: spec.http[4].redirect.redirectCode
  tls:
    - match: [{sniHosts: [other.org]}] # error: spec.tls[0].match[0].sniHosts[0]
      route: *route
  tcp:
    - match: [{destinationSubnets: [10.0.0.0/33]}] # error: spec.tcp[0].match[0].destinationSubnets[0]
      route: *route
---
apiVersion: networking.istio.io/v1beta1
kind: DestinationRule
metadata: {name: policies}
spec:
  host: api
  trafficPolicy:
    outlierDetection: {maxEjectionPercent: 101} # error: spec.trafficPolicy.outlierDetection.maxEjectionPercent
    tls: {mode: MUTUEL} # error: spec.trafficPolicy.tls.mode
    loadBalancer:
      consistentHash: {maglev: {tableSize: 100}} # error: spec.trafficPolicy.loadBalancer.consistentHash.maglev.tableSize
  subsets:
    - {name: a, trafficPolicy: {conectionPool: {}}} # error: spec.subsets[0].trafficPolicy.conectionPool
    - {name: a} # error: spec.subsets[1]
---
apiVersion: networking.istio.io/v1alpha3
kind: Gateway
metadata: {name: servers}
spec:
  servers:
    - {port: {number: 80, name: a, protocol: http}, hosts: ["*"], tls: {httpsRedirect: true}}
    - {port: {number: 70000, name: b, protocol: HTTP}, hosts: ["*"]} # error: spec.servers[1].port.number
    - {port: {number: 443, name: c, protocol: HTTPS}, hosts: ["*"]} # error: spec.servers[2].tls
    - port: {number: 443, name: d, protocol: HTTPS}
      hosts: ["*a.example.com"] # error: spec.servers[3].hosts[0]
      tls:
        mode: MUTUAL
        credentialName: a
        cipherSuites: [ROT13] # error: spec.servers[3].tls.cipherSuites[0]
        verifyCertificateHash: [ab] # error: spec.servers[3].tls.verifyCertificateHash[0]
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: endpoints}
spec:
  hosts: [a.example.com]
  resolution: STATIC
  ports: [{name: a, number: 80}, {name: b, number: 81, protocol: FTP}] # error: spec.ports[1].protocol
  endpoints:
    - {address: a.example.com} # error: spec.endpoints[0].address
    - {address: 10.0.0.1, ports: {c: 1}} # error: spec.endpoints[1].ports["c"]
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: listeners, namepsace: a} # error: metadata.namepsace
spec:
  ingress: [{port: {number: 80}, defaultEndpoint: "10.0.0.1:80"}] # error: spec.ingress[0].defaultEndpoint
  egress: [{hosts: ["./*", "~/*", api]}] # error: spec.egress[0].hosts[2]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: rules}
spec:
  rules:
    - matches: [{path: {value: /a/../b}}] # error: spec.rules[0].matches[0].path.value
      backendRefs: [{name: a}] # error: spec.rules[0].backendRefs[0].port
    - filters: [{type: URLRewrite}] # error: spec.rules[1].filters[0].urlRewrite
      timeouts: {request: 1.5s} # error: spec.rules[1].timeouts.request
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: rules}
spec:
  rules:
    - matches: [{method: {service: a/b}}] # error: spec.rules[0].matches[0].method.service
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: listeners}
spec:
  gatewayClassName: istio
  listeners:
    - {name: a, port: 80, protocol: TCP, hostname: a.com} # error: spec.listeners[0].hostname
    - {name: a, port: 81, protocol: HTTP} # error: spec.listeners[1]
---
apiVersion: v1
kind: Service
metadata: {name: ports}
spec:
  clusterIP: 10.0.0.256 # error: spec.clusterIP
  ports: [{name: a, port: 80}, {name: b, port: 80}] # error: spec.ports[1]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: addresses}
addressType: IPv4
endpoints: [{addresses: [10.0.0.1]}, {addresses: ["::1"]}] # error: endpoints[1].addresses[0]
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: patches}
spec:
  priority: -5
  configPatches:
    - {patch: {operation: REMOVE}} # error: spec.configPatches[0].applyTo
    - {applyTo: CLUSTER, patch: {operation: MERGE}} # error: spec.configPatches[1].patch.value
    - {applyTo: CLUSTER, patch: {operation: MERGE, value: [1]}} # error: spec.configPatches[2].patch.value
    - {applyTo: CLUSTER, match: {listener: {}}, patch: {operation: REMOVE}} # error: spec.configPatches[3].match.listener
    - applyTo: HTTP_FILTER
      match:
        proxy: {proxyVersion: "("} # error: spec.configPatches[4].match.proxy.proxyVersion
        listener: {filterChain: {filter: {name: tcp, subFilter: {name: router}}}}
        # error: spec.configPatches[4].match.listener.filterChain.filter.name
      patch: {operation: REMOVE}
---
apiVersion: extensions.istio.io/v1alpha1
kind: TrafficExtension
metadata: {name: both}
spec:
  match: [{ports: [{number: 80}, {number: 80}]}] # error: spec.match[0].ports[1]
  wasm: {url: "registry.example:5000/plugin@sha256:00", sha256: AB} # error: spec.wasm.sha256
  lua: {inlineCode: "return"} # error: spec.lua
---
apiVersion: networking.istio.io/v1
kind: WorkloadGroup
metadata: {name: machines}
spec:
  template: {ports: {http: 0}} # error: spec.template.ports["http"]
  probe: {periodSeconds: 5} # error: spec.probe
---
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: traces}
spec:
  tracing:
    - randomSamplingPercentage: 101 # error: spec.tracing[0].randomSamplingPercentage
      customTags: {a: {literal: {value: a}, header: {name: a}}} # error: spec.tracing[0].customTags["a"].header
