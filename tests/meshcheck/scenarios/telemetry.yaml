standard-metrics:
  checks:
    - from: web
      to: "http://api/"
      count: 8
      saw: {x-envoy-peer-metadata: null}
      reply: {x-envoy-peer-metadata: null}
      counted:
        web:
          istio_requests_total: &call
            reporter: source
            source_workload: web
            source_workload_namespace: shop
            source_canonical_service: web
            source_app: web
            source_cluster: Kubernetes
            source_principal: spiffe://cluster.local/ns/shop/sa/web
            destination_workload: api-v1
            destination_workload_namespace: shop
            destination_canonical_service: api
            destination_canonical_revision: v1
            destination_app: api
            destination_version: v1
            destination_cluster: Kubernetes
            destination_principal: spiffe://cluster.local/ns/shop/sa/api
            destination_service: api.shop.svc.cluster.local
            destination_service_name: api
            destination_service_namespace: shop
            request_protocol: http
            response_code: "200"
            grpc_response_status: ""
            response_flags: "-"
          istio_request_duration_milliseconds_count: *call
          istio_response_bytes_count: *call
        api-v1:
          istio_requests_total: {<<: *call, reporter: destination, connection_security_policy: mutual_tls}
    - from: web
      to: "h2://api:9090/"
      headers: {content-type: application/grpc}
      counted: {web: {istio_requests_total: {request_protocol: grpc}}}
    - from: web
      to: "tcp://api:9000"
      count: 8
      counted:
        web:
          istio_tcp_connections_opened_total: &stream
            {request_protocol: tcp, destination_workload: api-v2, destination_service_name: api}
          istio_tcp_connections_closed_total: *stream
          istio_tcp_sent_bytes_total: *stream
        api-v2:
          istio_tcp_received_bytes_total: {<<: *stream, source_principal: "spiffe://cluster.local/ns/shop/sa/web"}
    - from: web
      to: "http://one.example.org/"
      saw: {x-envoy-peer-metadata: null}
      counted: {web: {istio_requests_total: {destination_service_name: PassthroughCluster}}}
    - from: old
      to: "http://web.shop/"
      headers: {x-envoy-peer-metadata: "Cv8D//8="}
      saw: {x-envoy-peer-metadata: null}
      counted: {web: {istio_requests_total: {reporter: destination, connection_security_policy: none}}}
tag-overrides:
  config:
    Telemetry shop/default:
      metrics:
        - overrides:
            - match: {metric: REQUEST_COUNT, mode: CLIENT}
              tagOverrides:
                tier: {value: "request.headers['x-tier']"}
                port: {value: string(destination.port)}
                source_app: {operation: REMOVE}
  checks:
    - from: web
      to: "http://api/"
      headers: {x-tier: 'a"b\c'}
      counted: {web: {istio_requests_total: {tier: 'a\"b\\c', port: "80", source_app: null}}}
a-connection-is-logged-once:
  mesh: {accessLogFile: /dev/stdout, accessLogFormat: "sent %CEL(string(destination.port) + '/tcp')% %BYTES_SENT%"}
  checks:
    - {from: web, to: "tcp://api:9000", logged: {web: "sent 9000/tcp [1-9]"}, not_logged: {web: "sent 9000/tcp 0"}}
zipkin:
  mesh:
    extensionProviders:
      - {name: zipkin, zipkin: {service: old.legacy.svc.cluster.local, port: 80, traceContextOption: USE_B3_WITH_W3C_PROPAGATION}}
  config:
    Sidecar shop/default: {egress: [{hosts: [./*]}]}
    Telemetry istio-system/default: {tracing: [{providers: [{name: zipkin}], randomSamplingPercentage: 100}]}
  checks:
    - {from: web, to: "http://api/", saw: {x-b3-traceid: "~^[0-9a-f]{32}$", x-b3-sampled: "1", traceparent: "~-01$"}}
