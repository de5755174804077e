# What the mesh is told from the start, and what is added once the standard metrics have been checked.
mesh:
  extensionProviders:
    - {name: by-grpc, opentelemetry: {service: collector.example.org, port: 4317}}
    - {name: by-http, opentelemetry: {service: collector.example.org, port: 4318, http: {path: /v1/traces, timeout: 5s}}}
    - {name: by-zipkin, zipkin: {service: collector.example.org, port: 4318}}
    - name: otel-log
      envoyOtelAls:
        service: collector.example.org
        port: 4317
        logName: failures
        logFormat: {text: "%REQ(:PATH)% %RESPONSE_CODE%", labels: {to: "%UPSTREAM_CLUSTER%"}}
    - {name: json-log, envoyFileAccessLog: {path: /dev/stdout, logFormat: {labels: {}}}}
start:
  ServiceEntry istio-system/collector:
    hosts: [collector.example.org]
    resolution: STATIC
    ports: [{name: otlp, number: 4317, protocol: GRPC}, {name: http, number: 4318, protocol: HTTP}]
    endpoints: [{address: 10.244.0.1}]
  VirtualService shop/api:
    hosts: [api]
    http:
      - {match: [{uri: {exact: /fault}}], fault: {abort: {httpStatus: 418, percentage: {value: 100}}}, route: &api [{destination: {host: api}}]}
      - {retries: {attempts: 0}, route: *api}
  AuthorizationPolicy shop/no-secrets:
    selector: {matchLabels: {app: api}}
    action: DENY
    rules: [{to: [{operation: {ports: ["8080"], paths: [/secret]}}]}]
later:
  Telemetry istio-system/default:
    tracing: [{providers: [{name: by-grpc}], randomSamplingPercentage: 100, customTags: {team: {header: {name: x-team, defaultValue: none}}}}]
    metrics:
      - providers: [{name: prometheus}]
        overrides:
          - match: {metric: REQUEST_COUNT, mode: CLIENT}
            tagOverrides: {team: {value: "request.headers['x-team']"}, destination_cluster: {operation: REMOVE}}
          - {match: {metric: RESPONSE_SIZE, mode: SERVER}, disabled: true}
  Telemetry shop/web:
    selector: {matchLabels: {app: web}}
    accessLogging:
      - {providers: [{name: otel-log}], filter: {expression: "response.code >= 500"}}
      - {providers: [{name: envoy}]}
  Telemetry shop/api:
    selector: {matchLabels: {app: api}}
    tracing: [{match: {mode: SERVER}, providers: [{name: by-http}]}, {match: {mode: CLIENT}, providers: [{name: by-zipkin}]}]
    # The filter is not CEL.
    accessLogging: [{providers: [{name: json-log}], filter: {expression: "response.code >="}}]
