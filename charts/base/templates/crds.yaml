# @generated from the types in crates/api by `LATEEN_UPDATE=1 cargo test -p lateen-api crd`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: authorizationpolicies.security.istio.io
spec:
  group: security.istio.io
  names:
    categories: [istio-io, security-istio-io]
    kind: AuthorizationPolicy
    listKind: AuthorizationPolicyList
    plural: authorizationpolicies
    shortNames: [ap]
    singular: authorizationpolicy
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.action", name: Action, type: string}
        - {jsonPath: ".spec.selector.matchLabels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                action: {enum: [ALLOW, DENY, AUDIT, CUSTOM], type: string}
                provider:
                  properties: {name: {type: string}}
                  type: object
                rules:
                  items:
                    properties:
                      from:
                        items:
                          properties:
                            source:
                              properties:
                                ipBlocks: {items: {type: string}, type: array}
                                namespaces: {items: {type: string}, type: array}
                                notIpBlocks: {items: {type: string}, type: array}
                                notNamespaces: {items: {type: string}, type: array}
                                notPrincipals: {items: {type: string}, type: array}
                                notRemoteIpBlocks: {items: {type: string}, type: array}
                                notRequestPrincipals: {items: {type: string}, type: array}
                                notServiceAccounts: {items: {type: string}, type: array}
                                notTrustDomains: {items: {type: string}, type: array}
                                principals: {items: {type: string}, type: array}
                                remoteIpBlocks: {items: {type: string}, type: array}
                                requestPrincipals: {items: {type: string}, type: array}
                                serviceAccounts: {items: {type: string}, type: array}
                                trustDomains: {items: {type: string}, type: array}
                              type: object
                          type: object
                        type: array
                      to:
                        items:
                          properties:
                            operation:
                              properties:
                                hosts: {items: {type: string}, type: array}
                                methods: {items: {type: string}, type: array}
                                notHosts: {items: {type: string}, type: array}
                                notMethods: {items: {type: string}, type: array}
                                notPaths: {items: {type: string}, type: array}
                                notPorts: {items: {type: string}, type: array}
                                paths: {items: {type: string}, type: array}
                                ports: {items: {type: string}, type: array}
                              type: object
                          type: object
                        type: array
                      when:
                        items:
                          properties:
                            key: {type: string}
                            notValues: {items: {type: string}, type: array}
                            values: {items: {type: string}, type: array}
                          type: object
                        type: array
                    type: object
                  type: array
                selector:
                  properties: {matchLabels: {additionalProperties: {type: string}, type: object}}
                  type: object
                targetRef:
                  properties:
                    group: {type: string}
                    kind: {type: string}
                    name: {type: string}
                    namespace: {type: string}
                  type: object
                targetRefs:
                  items:
                    properties:
                      group: {type: string}
                      kind: {type: string}
                      name: {type: string}
                      namespace: {type: string}
                    type: object
                  type: array
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.action", name: Action, type: string}
        - {jsonPath: ".spec.selector.matchLabels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1beta1
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: destinationrules.networking.istio.io
spec:
  group: networking.istio.io
  names:
    categories: [istio-io, networking-istio-io]
    kind: DestinationRule
    listKind: DestinationRuleList
    plural: destinationrules
    shortNames: [dr]
    singular: destinationrule
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.host", name: Host, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                exportTo: {items: {type: string}, type: array}
                host: {type: string}
                subsets:
                  items:
                    properties:
                      labels: {additionalProperties: {type: string}, type: object}
                      name: {type: string}
                      trafficPolicy:
                        properties:
                          connectionPool:
                            properties:
                              http:
                                properties:
                                  h2UpgradePolicy: {enum: [DEFAULT, DO_NOT_UPGRADE, UPGRADE], type: string}
                                  http1MaxPendingRequests: {maximum: 4294967295, minimum: 0, type: integer}
                                  http2KeepAlive:
                                    properties: {interval: {type: string}, timeout: {type: string}}
                                    type: object
                                  http2MaxRequests: {maximum: 4294967295, minimum: 0, type: integer}
                                  idleTimeout: {type: string}
                                  maxConcurrentStreams: {maximum: 4294967295, minimum: 0, type: integer}
                                  maxRequestsPerConnection: {maximum: 4294967295, minimum: 0, type: integer}
                                  maxRetries: {maximum: 4294967295, minimum: 0, type: integer}
                                  useClientProtocol: {type: boolean}
                                type: object
                              tcp:
                                properties:
                                  connectTimeout: {type: string}
                                  idleTimeout: {type: string}
                                  maxConnectionDuration: {type: string}
                                  maxConnections: {maximum: 4294967295, minimum: 0, type: integer}
                                  tcpKeepalive:
                                    properties:
                                      interval: {type: string}
                                      probes: {maximum: 4294967295, minimum: 0, type: integer}
                                      time: {type: string}
                                    type: object
                                type: object
                            type: object
                          loadBalancer:
                            properties:
                              consistentHash:
                                properties:
                                  httpCookie:
                                    properties:
                                      attributes:
                                        items:
                                          properties: {name: {type: string}, value: {type: string}}
                                          type: object
                                        type: array
                                      name: {type: string}
                                      path: {type: string}
                                      ttl: {type: string}
                                    type: object
                                  httpHeaderName: {type: string}
                                  httpQueryParameterName: {type: string}
                                  maglev:
                                    properties: {tableSize: {x-kubernetes-int-or-string: true}}
                                    type: object
                                  minimumRingSize: {x-kubernetes-int-or-string: true}
                                  ringHash:
                                    properties: {minimumRingSize: {x-kubernetes-int-or-string: true}}
                                    type: object
                                  useSourceIp: {type: boolean}
                                type: object
                              localityLbSetting:
                                properties:
                                  distribute:
                                    items:
                                      properties:
                                        from: {type: string}
                                        to: {additionalProperties: {maximum: 4294967295, minimum: 0, type: integer}, type: object}
                                      type: object
                                    type: array
                                  enabled: {type: boolean}
                                  failover:
                                    items:
                                      properties: {from: {type: string}, to: {type: string}}
                                      type: object
                                    type: array
                                  failoverPriority: {items: {type: string}, type: array}
                                type: object
                              simple:
                                enum: [UNSPECIFIED, LEAST_CONN, RANDOM, PASSTHROUGH, ROUND_ROBIN, LEAST_REQUEST]
                                type: string
                              warmup:
                                properties: {aggression: {type: number}, duration: {type: string}, minimumPercent: {type: number}}
                                type: object
                              warmupDurationSecs: {type: string}
                              zoneAwareLbSetting:
                                properties:
                                  enabled: {type: boolean}
                                  failover:
                                    items:
                                      properties: {from: {type: string}, to: {type: string}}
                                      type: object
                                    type: array
                                  failoverPriority: {items: {type: string}, type: array}
                                  minClusterSize: {x-kubernetes-int-or-string: true}
                                type: object
                            type: object
                          outlierDetection:
                            properties:
                              baseEjectionTime: {type: string}
                              consecutive5xxErrors: {maximum: 4294967295, minimum: 0, type: integer}
                              consecutiveErrors: {maximum: 4294967295, minimum: 0, type: integer}
                              consecutiveGatewayErrors: {maximum: 4294967295, minimum: 0, type: integer}
                              consecutiveLocalOriginFailures: {maximum: 4294967295, minimum: 0, type: integer}
                              interval: {type: string}
                              maxEjectionPercent: {maximum: 4294967295, minimum: 0, type: integer}
                              minHealthPercent: {maximum: 4294967295, minimum: 0, type: integer}
                              outlierDetectionHttpErrorCodes: {items: {maximum: 65535, minimum: 0, type: integer}, type: array}
                              splitExternalLocalOriginErrors: {type: boolean}
                            type: object
                          portLevelSettings:
                            items:
                              properties:
                                connectionPool:
                                  properties:
                                    http:
                                      properties:
                                        h2UpgradePolicy: {enum: [DEFAULT, DO_NOT_UPGRADE, UPGRADE], type: string}
                                        http1MaxPendingRequests: {maximum: 4294967295, minimum: 0, type: integer}
                                        http2KeepAlive:
                                          properties: {interval: {type: string}, timeout: {type: string}}
                                          type: object
                                        http2MaxRequests: {maximum: 4294967295, minimum: 0, type: integer}
                                        idleTimeout: {type: string}
                                        maxConcurrentStreams: {maximum: 4294967295, minimum: 0, type: integer}
                                        maxRequestsPerConnection: {maximum: 4294967295, minimum: 0, type: integer}
                                        maxRetries: {maximum: 4294967295, minimum: 0, type: integer}
                                        useClientProtocol: {type: boolean}
                                      type: object
                                    tcp:
                                      properties:
                                        connectTimeout: {type: string}
                                        idleTimeout: {type: string}
                                        maxConnectionDuration: {type: string}
                                        maxConnections: {maximum: 4294967295, minimum: 0, type: integer}
                                        tcpKeepalive:
                                          properties:
                                            interval: {type: string}
                                            probes: {maximum: 4294967295, minimum: 0, type: integer}
                                            time: {type: string}
                                          type: object
                                      type: object
                                  type: object
                                loadBalancer:
                                  properties:
                                    consistentHash:
                                      properties:
                                        httpCookie:
                                          properties:
                                            attributes:
                                              items:
                                                properties: {name: {type: string}, value: {type: string}}
                                                type: object
                                              type: array
                                            name: {type: string}
                                            path: {type: string}
                                            ttl: {type: string}
                                          type: object
                                        httpHeaderName: {type: string}
                                        httpQueryParameterName: {type: string}
                                        maglev:
                                          properties: {tableSize: {x-kubernetes-int-or-string: true}}
                                          type: object
                                        minimumRingSize: {x-kubernetes-int-or-string: true}
                                        ringHash:
                                          properties: {minimumRingSize: {x-kubernetes-int-or-string: true}}
                                          type: object
                                        useSourceIp: {type: boolean}
                                      type: object
                                    localityLbSetting:
                                      properties:
                                        distribute:
                                          items:
                                            properties:
                                              from: {type: string}
                                              to: {additionalProperties: {maximum: 4294967295, minimum: 0, type: integer}, type: object}
                                            type: object
                                          type: array
                                        enabled: {type: boolean}
                                        failover:
                                          items:
                                            properties: {from: {type: string}, to: {type: string}}
                                            type: object
                                          type: array
                                        failoverPriority: {items: {type: string}, type: array}
                                      type: object
                                    simple:
                                      enum: [UNSPECIFIED, LEAST_CONN, RANDOM, PASSTHROUGH, ROUND_ROBIN, LEAST_REQUEST]
                                      type: string
                                    warmup:
                                      properties: {aggression: {type: number}, duration: {type: string}, minimumPercent: {type: number}}
                                      type: object
                                    warmupDurationSecs: {type: string}
                                    zoneAwareLbSetting:
                                      properties:
                                        enabled: {type: boolean}
                                        failover:
                                          items:
                                            properties: {from: {type: string}, to: {type: string}}
                                            type: object
                                          type: array
                                        failoverPriority: {items: {type: string}, type: array}
                                        minClusterSize: {x-kubernetes-int-or-string: true}
                                      type: object
                                  type: object
                                outlierDetection:
                                  properties:
                                    baseEjectionTime: {type: string}
                                    consecutive5xxErrors: {maximum: 4294967295, minimum: 0, type: integer}
                                    consecutiveErrors: {maximum: 4294967295, minimum: 0, type: integer}
                                    consecutiveGatewayErrors: {maximum: 4294967295, minimum: 0, type: integer}
                                    consecutiveLocalOriginFailures: {maximum: 4294967295, minimum: 0, type: integer}
                                    interval: {type: string}
                                    maxEjectionPercent: {maximum: 4294967295, minimum: 0, type: integer}
                                    minHealthPercent: {maximum: 4294967295, minimum: 0, type: integer}
                                    outlierDetectionHttpErrorCodes: {items: {maximum: 65535, minimum: 0, type: integer}, type: array}
                                    splitExternalLocalOriginErrors: {type: boolean}
                                  type: object
                                port:
                                  properties: {number: {maximum: 65535, minimum: 0, type: integer}}
                                  type: object
                                tls:
                                  properties:
                                    caCertificates: {type: string}
                                    caCrl: {type: string}
                                    clientCertificate: {type: string}
                                    credentialName: {type: string}
                                    insecureSkipVerify: {type: boolean}
                                    mode: {enum: [DISABLE, SIMPLE, MUTUAL, ISTIO_MUTUAL], type: string}
                                    privateKey: {type: string}
                                    sni: {type: string}
                                    subjectAltNames: {items: {type: string}, type: array}
                                  type: object
                              type: object
                            type: array
                          proxyProtocol:
                            properties: {version: {enum: [V1, V2], type: string}}
                            type: object
                          retryBudget:
                            properties:
                              budgetInterval: {type: string}
                              minRetryConcurrency: {maximum: 4294967295, minimum: 0, type: integer}
                              percent: {type: number}
                            type: object
                          tls:
                            properties:
                              caCertificates: {type: string}
                              caCrl: {type: string}
                              clientCertificate: {type: string}
                              credentialName: {type: string}
                              insecureSkipVerify: {type: boolean}
                              mode: {enum: [DISABLE, SIMPLE, MUTUAL, ISTIO_MUTUAL], type: string}
                              privateKey: {type: string}
                              sni: {type: string}
                              subjectAltNames: {items: {type: string}, type: array}
                            type: object
                          tunnel:
                            properties:
                              protocol: {type: string}
                              targetHost: {type: string}
                              targetPort: {maximum: 65535, minimum: 0, type: integer}
                            type: object
                        type: object
                    type: object
                  type: array
                trafficPolicy:
                  properties:
                    connectionPool:
                      properties:
                        http:
                          properties:
                            h2UpgradePolicy: {enum: [DEFAULT, DO_NOT_UPGRADE, UPGRADE], type: string}
                            http1MaxPendingRequests: {maximum: 4294967295, minimum: 0, type: integer}
                            http2KeepAlive:
                              properties: {interval: {type: string}, timeout: {type: string}}
                              type: object
                            http2MaxRequests: {maximum: 4294967295, minimum: 0, type: integer}
                            idleTimeout: {type: string}
                            maxConcurrentStreams: {maximum: 4294967295, minimum: 0, type: integer}
                            maxRequestsPerConnection: {maximum: 4294967295, minimum: 0, type: integer}
                            maxRetries: {maximum: 4294967295, minimum: 0, type: integer}
                            useClientProtocol: {type: boolean}
                          type: object
                        tcp:
                          properties:
                            connectTimeout: {type: string}
                            idleTimeout: {type: string}
                            maxConnectionDuration: {type: string}
                            maxConnections: {maximum: 4294967295, minimum: 0, type: integer}
                            tcpKeepalive:
                              properties:
                                interval: {type: string}
                                probes: {maximum: 4294967295, minimum: 0, type: integer}
                                time: {type: string}
                              type: object
                          type: object
                      type: object
                    loadBalancer:
                      properties:
                        consistentHash:
                          properties:
                            httpCookie:
                              properties:
                                attributes:
                                  items:
                                    properties: {name: {type: string}, value: {type: string}}
                                    type: object
                                  type: array
                                name: {type: string}
                                path: {type: string}
                                ttl: {type: string}
                              type: object
                            httpHeaderName: {type: string}
                            httpQueryParameterName: {type: string}
                            maglev:
                              properties: {tableSize: {x-kubernetes-int-or-string: true}}
                              type: object
                            minimumRingSize: {x-kubernetes-int-or-string: true}
                            ringHash:
                              properties: {minimumRingSize: {x-kubernetes-int-or-string: true}}
                              type: object
                            useSourceIp: {type: boolean}
                          type: object
                        localityLbSetting:
                          properties:
                            distribute:
                              items:
                                properties:
                                  from: {type: string}
                                  to: {additionalProperties: {maximum: 4294967295, minimum: 0, type: integer}, type: object}
                                type: object
                              type: array
                            enabled: {type: boolean}
                            failover:
                              items:
                                properties: {from: {type: string}, to: {type: string}}
                                type: object
                              type: array
                            failoverPriority: {items: {type: string}, type: array}
                          type: object
                        simple:
                          enum: [UNSPECIFIED, LEAST_CONN, RANDOM, PASSTHROUGH, ROUND_ROBIN, LEAST_REQUEST]
                          type: string
                        warmup:
                          properties: {aggression: {type: number}, duration: {type: string}, minimumPercent: {type: number}}
                          type: object
                        warmupDurationSecs: {type: string}
                        zoneAwareLbSetting:
                          properties:
                            enabled: {type: boolean}
                            failover:
                              items:
                                properties: {from: {type: string}, to: {type: string}}
                                type: object
                              type: array
                            failoverPriority: {items: {type: string}, type: array}
                            minClusterSize: {x-kubernetes-int-or-string: true}
                          type: object
                      type: object
                    outlierDetection:
                      properties:
                        baseEjectionTime: {type: string}
                        consecutive5xxErrors: {maximum: 4294967295, minimum: 0, type: integer}
                        consecutiveErrors: {maximum: 4294967295, minimum: 0, type: integer}
                        consecutiveGatewayErrors: {maximum: 4294967295, minimum: 0, type: integer}
                        consecutiveLocalOriginFailures: {maximum: 4294967295, minimum: 0, type: integer}
                        interval: {type: string}
                        maxEjectionPercent: {maximum: 4294967295, minimum: 0, type: integer}
                        minHealthPercent: {maximum: 4294967295, minimum: 0, type: integer}
                        outlierDetectionHttpErrorCodes: {items: {maximum: 65535, minimum: 0, type: integer}, type: array}
                        splitExternalLocalOriginErrors: {type: boolean}
                      type: object
                    portLevelSettings:
                      items:
                        properties:
                          connectionPool:
                            properties:
                              http:
                                properties:
                                  h2UpgradePolicy: {enum: [DEFAULT, DO_NOT_UPGRADE, UPGRADE], type: string}
                                  http1MaxPendingRequests: {maximum: 4294967295, minimum: 0, type: integer}
                                  http2KeepAlive:
                                    properties: {interval: {type: string}, timeout: {type: string}}
                                    type: object
                                  http2MaxRequests: {maximum: 4294967295, minimum: 0, type: integer}
                                  idleTimeout: {type: string}
                                  maxConcurrentStreams: {maximum: 4294967295, minimum: 0, type: integer}
                                  maxRequestsPerConnection: {maximum: 4294967295, minimum: 0, type: integer}
                                  maxRetries: {maximum: 4294967295, minimum: 0, type: integer}
                                  useClientProtocol: {type: boolean}
                                type: object
                              tcp:
                                properties:
                                  connectTimeout: {type: string}
                                  idleTimeout: {type: string}
                                  maxConnectionDuration: {type: string}
                                  maxConnections: {maximum: 4294967295, minimum: 0, type: integer}
                                  tcpKeepalive:
                                    properties:
                                      interval: {type: string}
                                      probes: {maximum: 4294967295, minimum: 0, type: integer}
                                      time: {type: string}
                                    type: object
                                type: object
                            type: object
                          loadBalancer:
                            properties:
                              consistentHash:
                                properties:
                                  httpCookie:
                                    properties:
                                      attributes:
                                        items:
                                          properties: {name: {type: string}, value: {type: string}}
                                          type: object
                                        type: array
                                      name: {type: string}
                                      path: {type: string}
                                      ttl: {type: string}
                                    type: object
                                  httpHeaderName: {type: string}
                                  httpQueryParameterName: {type: string}
                                  maglev:
                                    properties: {tableSize: {x-kubernetes-int-or-string: true}}
                                    type: object
                                  minimumRingSize: {x-kubernetes-int-or-string: true}
                                  ringHash:
                                    properties: {minimumRingSize: {x-kubernetes-int-or-string: true}}
                                    type: object
                                  useSourceIp: {type: boolean}
                                type: object
                              localityLbSetting:
                                properties:
                                  distribute:
                                    items:
                                      properties:
                                        from: {type: string}
                                        to: {additionalProperties: {maximum: 4294967295, minimum: 0, type: integer}, type: object}
                                      type: object
                                    type: array
                                  enabled: {type: boolean}
                                  failover:
                                    items:
                                      properties: {from: {type: string}, to: {type: string}}
                                      type: object
                                    type: array
                                  failoverPriority: {items: {type: string}, type: array}
                                type: object
                              simple:
                                enum: [UNSPECIFIED, LEAST_CONN, RANDOM, PASSTHROUGH, ROUND_ROBIN, LEAST_REQUEST]
                                type: string
                              warmup:
                                properties: {aggression: {type: number}, duration: {type: string}, minimumPercent: {type: number}}
                                type: object
                              warmupDurationSecs: {type: string}
                              zoneAwareLbSetting:
                                properties:
                                  enabled: {type: boolean}
                                  failover:
                                    items:
                                      properties: {from: {type: string}, to: {type: string}}
                                      type: object
                                    type: array
                                  failoverPriority: {items: {type: string}, type: array}
                                  minClusterSize: {x-kubernetes-int-or-string: true}
                                type: object
                            type: object
                          outlierDetection:
                            properties:
                              baseEjectionTime: {type: string}
                              consecutive5xxErrors: {maximum: 4294967295, minimum: 0, type: integer}
                              consecutiveErrors: {maximum: 4294967295, minimum: 0, type: integer}
                              consecutiveGatewayErrors: {maximum: 4294967295, minimum: 0, type: integer}
                              consecutiveLocalOriginFailures: {maximum: 4294967295, minimum: 0, type: integer}
                              interval: {type: string}
                              maxEjectionPercent: {maximum: 4294967295, minimum: 0, type: integer}
                              minHealthPercent: {maximum: 4294967295, minimum: 0, type: integer}
                              outlierDetectionHttpErrorCodes: {items: {maximum: 65535, minimum: 0, type: integer}, type: array}
                              splitExternalLocalOriginErrors: {type: boolean}
                            type: object
                          port:
                            properties: {number: {maximum: 65535, minimum: 0, type: integer}}
                            type: object
                          tls:
                            properties:
                              caCertificates: {type: string}
                              caCrl: {type: string}
                              clientCertificate: {type: string}
                              credentialName: {type: string}
                              insecureSkipVerify: {type: boolean}
                              mode: {enum: [DISABLE, SIMPLE, MUTUAL, ISTIO_MUTUAL], type: string}
                              privateKey: {type: string}
                              sni: {type: string}
                              subjectAltNames: {items: {type: string}, type: array}
                            type: object
                        type: object
                      type: array
                    proxyProtocol:
                      properties: {version: {enum: [V1, V2], type: string}}
                      type: object
                    retryBudget:
                      properties:
                        budgetInterval: {type: string}
                        minRetryConcurrency: {maximum: 4294967295, minimum: 0, type: integer}
                        percent: {type: number}
                      type: object
                    tls:
                      properties:
                        caCertificates: {type: string}
                        caCrl: {type: string}
                        clientCertificate: {type: string}
                        credentialName: {type: string}
                        insecureSkipVerify: {type: boolean}
                        mode: {enum: [DISABLE, SIMPLE, MUTUAL, ISTIO_MUTUAL], type: string}
                        privateKey: {type: string}
                        sni: {type: string}
                        subjectAltNames: {items: {type: string}, type: array}
                      type: object
                    tunnel:
                      properties:
                        protocol: {type: string}
                        targetHost: {type: string}
                        targetPort: {maximum: 65535, minimum: 0, type: integer}
                      type: object
                  type: object
                workloadSelector:
                  properties: {matchLabels: {additionalProperties: {type: string}, type: object}}
                  type: object
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.host", name: Host, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1beta1
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.host", name: Host, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1alpha3
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: envoyfilters.networking.istio.io
spec:
  group: networking.istio.io
  names:
    categories: [istio-io, networking-istio-io]
    kind: EnvoyFilter
    listKind: EnvoyFilterList
    plural: envoyfilters
    singular: envoyfilter
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.workloadSelector.labels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1alpha3
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                configPatches:
                  items:
                    properties:
                      applyTo:
                        enum:
                          - INVALID
                          - LISTENER
                          - FILTER_CHAIN
                          - NETWORK_FILTER
                          - HTTP_FILTER
                          - ROUTE_CONFIGURATION
                          - VIRTUAL_HOST
                          - HTTP_ROUTE
                          - CLUSTER
                          - EXTENSION_CONFIG
                          - BOOTSTRAP
                          - LISTENER_FILTER
                        type: string
                      match:
                        properties:
                          cluster:
                            properties:
                              name: {type: string}
                              portNumber: {maximum: 65535, minimum: 0, type: integer}
                              service: {type: string}
                              subset: {type: string}
                            type: object
                          context: {enum: [ANY, SIDECAR_INBOUND, SIDECAR_OUTBOUND, GATEWAY, WAYPOINT], type: string}
                          listener:
                            properties:
                              filterChain:
                                properties:
                                  applicationProtocols: {type: string}
                                  destinationPort: {maximum: 65535, minimum: 0, type: integer}
                                  filter:
                                    properties:
                                      name: {type: string}
                                      subFilter:
                                        properties: {name: {type: string}}
                                        type: object
                                    type: object
                                  name: {type: string}
                                  sni: {type: string}
                                  transportProtocol: {type: string}
                                type: object
                              listenerFilter: {type: string}
                              name: {type: string}
                              portName: {type: string}
                              portNumber: {maximum: 65535, minimum: 0, type: integer}
                            type: object
                          proxy:
                            properties:
                              metadata: {additionalProperties: {type: string}, type: object}
                              proxyVersion: {type: string}
                            type: object
                          routeConfiguration:
                            properties:
                              gateway: {type: string}
                              name: {type: string}
                              portName: {type: string}
                              portNumber: {maximum: 65535, minimum: 0, type: integer}
                              vhost:
                                properties:
                                  domainName: {type: string}
                                  name: {type: string}
                                  route:
                                    properties:
                                      action: {enum: [ANY, ROUTE, REDIRECT, DIRECT_RESPONSE], type: string}
                                      name: {type: string}
                                    type: object
                                type: object
                            type: object
                          waypoint:
                            properties:
                              filter:
                                properties:
                                  name: {type: string}
                                  subFilter:
                                    properties: {name: {type: string}}
                                    type: object
                                type: object
                              portNumber: {maximum: 65535, minimum: 0, type: integer}
                              route:
                                properties: {name: {type: string}}
                                type: object
                            type: object
                        type: object
                      patch:
                        properties:
                          filterClass: {enum: [UNSPECIFIED, AUTHN, AUTHZ, STATS], type: string}
                          operation:
                            enum:
                              - INVALID
                              - MERGE
                              - ADD
                              - REMOVE
                              - INSERT_BEFORE
                              - INSERT_AFTER
                              - INSERT_FIRST
                              - REPLACE
                              - MERGE_AND_REPLACE_LIST
                            type: string
                          value: {type: object, x-kubernetes-preserve-unknown-fields: true}
                        type: object
                    type: object
                  type: array
                priority: {maximum: 2147483647, minimum: -2147483648, type: integer}
                targetRefs:
                  items:
                    properties:
                      group: {type: string}
                      kind: {type: string}
                      name: {type: string}
                      namespace: {type: string}
                    type: object
                  type: array
                workloadSelector:
                  properties: {labels: {additionalProperties: {type: string}, type: object}}
                  type: object
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: gateways.networking.istio.io
spec:
  group: networking.istio.io
  names:
    categories: [istio-io, networking-istio-io]
    kind: Gateway
    listKind: GatewayList
    plural: gateways
    shortNames: [gw]
    singular: gateway
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.selector", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                selector: {additionalProperties: {type: string}, type: object}
                servers:
                  items:
                    properties:
                      bind: {type: string}
                      defaultEndpoint: {type: string}
                      hosts: {items: {type: string}, type: array}
                      name: {type: string}
                      port:
                        properties:
                          name: {type: string}
                          number: {maximum: 65535, minimum: 0, type: integer}
                          protocol: {type: string}
                          targetPort: {maximum: 65535, minimum: 0, type: integer}
                        type: object
                      tls:
                        properties:
                          caCertCredentialName: {type: string}
                          caCertificates: {type: string}
                          caCrl: {type: string}
                          cipherSuites: {items: {type: string}, type: array}
                          credentialName: {type: string}
                          credentialNames: {items: {type: string}, type: array}
                          httpsRedirect: {type: boolean}
                          insecureSkipVerify: {type: boolean}
                          maxProtocolVersion: {enum: [TLS_AUTO, TLSV1_0, TLSV1_1, TLSV1_2, TLSV1_3], type: string}
                          minProtocolVersion: {enum: [TLS_AUTO, TLSV1_0, TLSV1_1, TLSV1_2, TLSV1_3], type: string}
                          mode:
                            enum: [PASSTHROUGH, SIMPLE, MUTUAL, AUTO_PASSTHROUGH, ISTIO_MUTUAL, OPTIONAL_MUTUAL]
                            type: string
                          privateKey: {type: string}
                          serverCertificate: {type: string}
                          subjectAltNames: {items: {type: string}, type: array}
                          tlsCertificates:
                            items:
                              properties:
                                caCertificates: {type: string}
                                privateKey: {type: string}
                                serverCertificate: {type: string}
                              type: object
                            type: array
                          verifyCertificateHash: {items: {type: string}, type: array}
                          verifyCertificateSpki: {items: {type: string}, type: array}
                        type: object
                    type: object
                  type: array
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.selector", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1beta1
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.selector", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1alpha3
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: peerauthentications.security.istio.io
spec:
  group: security.istio.io
  names:
    categories: [istio-io, security-istio-io]
    kind: PeerAuthentication
    listKind: PeerAuthenticationList
    plural: peerauthentications
    shortNames: [pa]
    singular: peerauthentication
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.mtls.mode", name: Mode, type: string}
        - {jsonPath: ".spec.selector.matchLabels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                mtls:
                  properties: {mode: {enum: [UNSET, DISABLE, PERMISSIVE, STRICT], type: string}}
                  type: object
                portLevelMtls:
                  additionalProperties:
                    properties: {mode: {enum: [UNSET, DISABLE, PERMISSIVE, STRICT], type: string}}
                    type: object
                  type: object
                selector:
                  properties: {matchLabels: {additionalProperties: {type: string}, type: object}}
                  type: object
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.mtls.mode", name: Mode, type: string}
        - {jsonPath: ".spec.selector.matchLabels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1beta1
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: proxyconfigs.networking.istio.io
spec:
  group: networking.istio.io
  names:
    categories: [istio-io, networking-istio-io]
    kind: ProxyConfig
    listKind: ProxyConfigList
    plural: proxyconfigs
    singular: proxyconfig
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.selector.matchLabels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1beta1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                concurrency: {maximum: 4294967295, minimum: 0, type: integer}
                environmentVariables: {additionalProperties: {type: string}, type: object}
                image:
                  properties: {imageType: {type: string}}
                  type: object
                selector:
                  properties: {matchLabels: {additionalProperties: {type: string}, type: object}}
                  type: object
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: requestauthentications.security.istio.io
spec:
  group: security.istio.io
  names:
    categories: [istio-io, security-istio-io]
    kind: RequestAuthentication
    listKind: RequestAuthenticationList
    plural: requestauthentications
    shortNames: [ra]
    singular: requestauthentication
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.selector.matchLabels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                jwtRules:
                  items:
                    properties:
                      audiences: {items: {type: string}, type: array}
                      forwardOriginalToken: {type: boolean}
                      fromCookies: {items: {type: string}, type: array}
                      fromHeaders:
                        items:
                          properties: {name: {type: string}, prefix: {type: string}}
                          type: object
                        type: array
                      fromParams: {items: {type: string}, type: array}
                      issuer: {type: string}
                      jwks: {type: string}
                      jwksUri: {type: string}
                      jwks_uri: {type: string}
                      outputClaimToHeaders:
                        items:
                          properties: {claim: {type: string}, header: {type: string}}
                          type: object
                        type: array
                      outputPayloadToHeader: {type: string}
                      spaceDelimitedClaims: {items: {type: string}, type: array}
                      timeout: {type: string}
                    type: object
                  type: array
                selector:
                  properties: {matchLabels: {additionalProperties: {type: string}, type: object}}
                  type: object
                targetRef:
                  properties:
                    group: {type: string}
                    kind: {type: string}
                    name: {type: string}
                    namespace: {type: string}
                  type: object
                targetRefs:
                  items:
                    properties:
                      group: {type: string}
                      kind: {type: string}
                      name: {type: string}
                      namespace: {type: string}
                    type: object
                  type: array
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.selector.matchLabels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1beta1
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: serviceentries.networking.istio.io
spec:
  group: networking.istio.io
  names:
    categories: [istio-io, networking-istio-io]
    kind: ServiceEntry
    listKind: ServiceEntryList
    plural: serviceentries
    shortNames: [se]
    singular: serviceentry
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.hosts", name: Hosts, type: string}
        - {jsonPath: ".spec.location", name: Location, type: string}
        - {jsonPath: ".spec.resolution", name: Resolution, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                addresses: {items: {type: string}, type: array}
                endpoints:
                  items:
                    properties:
                      address: {type: string}
                      labels: {additionalProperties: {type: string}, type: object}
                      locality: {type: string}
                      network: {type: string}
                      ports: {additionalProperties: {maximum: 65535, minimum: 0, type: integer}, type: object}
                      serviceAccount: {type: string}
                      weight: {maximum: 4294967295, minimum: 0, type: integer}
                    type: object
                  type: array
                exportTo: {items: {type: string}, type: array}
                hosts: {items: {type: string}, type: array}
                location: {enum: [MESH_EXTERNAL, MESH_INTERNAL], type: string}
                ports:
                  items:
                    properties:
                      name: {type: string}
                      number: {maximum: 65535, minimum: 0, type: integer}
                      protocol: {type: string}
                      targetPort: {maximum: 65535, minimum: 0, type: integer}
                    type: object
                  type: array
                resolution: {enum: [NONE, STATIC, DNS, DNS_ROUND_ROBIN, DYNAMIC_DNS], type: string}
                subjectAltNames: {items: {type: string}, type: array}
                workloadSelector:
                  properties: {labels: {additionalProperties: {type: string}, type: object}}
                  type: object
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.hosts", name: Hosts, type: string}
        - {jsonPath: ".spec.location", name: Location, type: string}
        - {jsonPath: ".spec.resolution", name: Resolution, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1beta1
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.hosts", name: Hosts, type: string}
        - {jsonPath: ".spec.location", name: Location, type: string}
        - {jsonPath: ".spec.resolution", name: Resolution, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1alpha3
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: sidecars.networking.istio.io
spec:
  group: networking.istio.io
  names:
    categories: [istio-io, networking-istio-io]
    kind: Sidecar
    listKind: SidecarList
    plural: sidecars
    singular: sidecar
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.workloadSelector.labels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                egress:
                  items:
                    properties:
                      bind: {type: string}
                      captureMode: {enum: [DEFAULT, IPTABLES, NONE], type: string}
                      hosts: {items: {type: string}, type: array}
                      port:
                        properties:
                          name: {type: string}
                          number: {maximum: 65535, minimum: 0, type: integer}
                          protocol: {type: string}
                          targetPort: {maximum: 65535, minimum: 0, type: integer}
                        type: object
                    type: object
                  type: array
                inboundConnectionPool:
                  properties:
                    http:
                      properties:
                        h2UpgradePolicy: {enum: [DEFAULT, DO_NOT_UPGRADE, UPGRADE], type: string}
                        http1MaxPendingRequests: {maximum: 4294967295, minimum: 0, type: integer}
                        http2KeepAlive:
                          properties: {interval: {type: string}, timeout: {type: string}}
                          type: object
                        http2MaxRequests: {maximum: 4294967295, minimum: 0, type: integer}
                        idleTimeout: {type: string}
                        maxConcurrentStreams: {maximum: 4294967295, minimum: 0, type: integer}
                        maxRequestsPerConnection: {maximum: 4294967295, minimum: 0, type: integer}
                        maxRetries: {maximum: 4294967295, minimum: 0, type: integer}
                        useClientProtocol: {type: boolean}
                      type: object
                    tcp:
                      properties:
                        connectTimeout: {type: string}
                        idleTimeout: {type: string}
                        maxConnectionDuration: {type: string}
                        maxConnections: {maximum: 4294967295, minimum: 0, type: integer}
                        tcpKeepalive:
                          properties:
                            interval: {type: string}
                            probes: {maximum: 4294967295, minimum: 0, type: integer}
                            time: {type: string}
                          type: object
                      type: object
                  type: object
                ingress:
                  items:
                    properties:
                      bind: {type: string}
                      captureMode: {enum: [DEFAULT, IPTABLES, NONE], type: string}
                      connectionPool:
                        properties:
                          http:
                            properties:
                              h2UpgradePolicy: {enum: [DEFAULT, DO_NOT_UPGRADE, UPGRADE], type: string}
                              http1MaxPendingRequests: {maximum: 4294967295, minimum: 0, type: integer}
                              http2KeepAlive:
                                properties: {interval: {type: string}, timeout: {type: string}}
                                type: object
                              http2MaxRequests: {maximum: 4294967295, minimum: 0, type: integer}
                              idleTimeout: {type: string}
                              maxConcurrentStreams: {maximum: 4294967295, minimum: 0, type: integer}
                              maxRequestsPerConnection: {maximum: 4294967295, minimum: 0, type: integer}
                              maxRetries: {maximum: 4294967295, minimum: 0, type: integer}
                              useClientProtocol: {type: boolean}
                            type: object
                          tcp:
                            properties:
                              connectTimeout: {type: string}
                              idleTimeout: {type: string}
                              maxConnectionDuration: {type: string}
                              maxConnections: {maximum: 4294967295, minimum: 0, type: integer}
                              tcpKeepalive:
                                properties:
                                  interval: {type: string}
                                  probes: {maximum: 4294967295, minimum: 0, type: integer}
                                  time: {type: string}
                                type: object
                            type: object
                        type: object
                      defaultEndpoint: {type: string}
                      port:
                        properties:
                          name: {type: string}
                          number: {maximum: 65535, minimum: 0, type: integer}
                          protocol: {type: string}
                          targetPort: {maximum: 65535, minimum: 0, type: integer}
                        type: object
                      tls:
                        properties:
                          caCertCredentialName: {type: string}
                          caCertificates: {type: string}
                          caCrl: {type: string}
                          cipherSuites: {items: {type: string}, type: array}
                          credentialName: {type: string}
                          credentialNames: {items: {type: string}, type: array}
                          httpsRedirect: {type: boolean}
                          insecureSkipVerify: {type: boolean}
                          maxProtocolVersion: {enum: [TLS_AUTO, TLSV1_0, TLSV1_1, TLSV1_2, TLSV1_3], type: string}
                          minProtocolVersion: {enum: [TLS_AUTO, TLSV1_0, TLSV1_1, TLSV1_2, TLSV1_3], type: string}
                          mode:
                            enum: [PASSTHROUGH, SIMPLE, MUTUAL, AUTO_PASSTHROUGH, ISTIO_MUTUAL, OPTIONAL_MUTUAL]
                            type: string
                          privateKey: {type: string}
                          serverCertificate: {type: string}
                          subjectAltNames: {items: {type: string}, type: array}
                          tlsCertificates:
                            items:
                              properties:
                                caCertificates: {type: string}
                                privateKey: {type: string}
                                serverCertificate: {type: string}
                              type: object
                            type: array
                          verifyCertificateHash: {items: {type: string}, type: array}
                          verifyCertificateSpki: {items: {type: string}, type: array}
                        type: object
                    type: object
                  type: array
                outboundTrafficPolicy:
                  properties:
                    egressProxy:
                      properties:
                        host: {type: string}
                        port:
                          properties: {number: {maximum: 65535, minimum: 0, type: integer}}
                          type: object
                        subset: {type: string}
                      type: object
                    mode: {enum: [REGISTRY_ONLY, ALLOW_ANY], type: string}
                  type: object
                workloadSelector:
                  properties: {labels: {additionalProperties: {type: string}, type: object}}
                  type: object
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.workloadSelector.labels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1beta1
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.workloadSelector.labels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1alpha3
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: telemetries.telemetry.istio.io
spec:
  group: telemetry.istio.io
  names:
    categories: [istio-io, telemetry-istio-io]
    kind: Telemetry
    listKind: TelemetryList
    plural: telemetries
    shortNames: [telemetry]
    singular: telemetry
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.selector.matchLabels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                accessLogging:
                  items:
                    properties:
                      disabled: {type: boolean}
                      filter:
                        properties: {expression: {type: string}}
                        type: object
                      match:
                        properties: {mode: {enum: [CLIENT_AND_SERVER, CLIENT, SERVER], type: string}}
                        type: object
                      providers:
                        items:
                          properties: {name: {type: string}}
                          type: object
                        type: array
                    type: object
                  type: array
                metrics:
                  items:
                    properties:
                      overrides:
                        items:
                          properties:
                            disabled: {type: boolean}
                            match:
                              properties:
                                customMetric: {type: string}
                                metric:
                                  enum:
                                    - ALL_METRICS
                                    - REQUEST_COUNT
                                    - REQUEST_DURATION
                                    - REQUEST_SIZE
                                    - RESPONSE_SIZE
                                    - TCP_OPENED_CONNECTIONS
                                    - TCP_CLOSED_CONNECTIONS
                                    - TCP_SENT_BYTES
                                    - TCP_RECEIVED_BYTES
                                    - GRPC_REQUEST_MESSAGES
                                    - GRPC_RESPONSE_MESSAGES
                                  type: string
                                mode: {enum: [CLIENT_AND_SERVER, CLIENT, SERVER], type: string}
                              type: object
                            tagOverrides:
                              additionalProperties:
                                properties: {operation: {enum: [UPSERT, REMOVE], type: string}, value: {type: string}}
                                type: object
                              type: object
                          type: object
                        type: array
                      providers:
                        items:
                          properties: {name: {type: string}}
                          type: object
                        type: array
                      reportingInterval: {type: string}
                    type: object
                  type: array
                selector:
                  properties: {matchLabels: {additionalProperties: {type: string}, type: object}}
                  type: object
                targetRef:
                  properties:
                    group: {type: string}
                    kind: {type: string}
                    name: {type: string}
                    namespace: {type: string}
                  type: object
                targetRefs:
                  items:
                    properties:
                      group: {type: string}
                      kind: {type: string}
                      name: {type: string}
                      namespace: {type: string}
                    type: object
                  type: array
                tracing:
                  items:
                    properties:
                      customTags:
                        additionalProperties:
                          properties:
                            environment:
                              properties: {defaultValue: {type: string}, name: {type: string}}
                              type: object
                            formatter:
                              properties: {value: {type: string}}
                              type: object
                            header:
                              properties: {defaultValue: {type: string}, name: {type: string}}
                              type: object
                            literal:
                              properties: {value: {type: string}}
                              type: object
                          type: object
                        type: object
                      disableContextPropagation: {type: boolean}
                      disableSpanReporting: {type: boolean}
                      enableIstioTags: {type: boolean}
                      match:
                        properties: {mode: {enum: [CLIENT_AND_SERVER, CLIENT, SERVER], type: string}}
                        type: object
                      providers:
                        items:
                          properties: {name: {type: string}}
                          type: object
                        type: array
                      randomSamplingPercentage: {type: number}
                      useRequestIdForTraceSampling: {type: boolean}
                    type: object
                  type: array
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: false
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.selector.matchLabels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1alpha1
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: true
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: trafficextensions.extensions.istio.io
spec:
  group: extensions.istio.io
  names:
    categories: [istio-io, extensions-istio-io]
    kind: TrafficExtension
    listKind: TrafficExtensionList
    plural: trafficextensions
    singular: trafficextension
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.phase", name: Phase, type: string}
        - {jsonPath: ".spec.selector.matchLabels", name: Selector, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1alpha1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                lua:
                  properties: {inlineCode: {type: string}}
                  type: object
                match:
                  items:
                    properties:
                      mode: {enum: [UNDEFINED, CLIENT, SERVER, CLIENT_AND_SERVER], type: string}
                      ports:
                        items:
                          properties: {number: {maximum: 65535, minimum: 0, type: integer}}
                          type: object
                        type: array
                    type: object
                  type: array
                phase: {enum: [UNSPECIFIED, AUTHN, AUTHZ, STATS], type: string}
                priority: {maximum: 2147483647, minimum: -2147483648, type: integer}
                selector:
                  properties: {matchLabels: {additionalProperties: {type: string}, type: object}}
                  type: object
                targetRefs:
                  items:
                    properties:
                      group: {type: string}
                      kind: {type: string}
                      name: {type: string}
                      namespace: {type: string}
                    type: object
                  type: array
                wasm:
                  properties:
                    failStrategy: {enum: [FAIL_CLOSE, FAIL_OPEN, FAIL_RELOAD], type: string}
                    imagePullPolicy: {enum: [UNSPECIFIED_POLICY, IfNotPresent, Always], type: string}
                    imagePullSecret: {type: string}
                    pluginConfig: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    pluginName: {type: string}
                    sha256: {type: string}
                    type: {enum: [UNSPECIFIED_PLUGIN_TYPE, HTTP, NETWORK], type: string}
                    url: {type: string}
                    verificationKey: {type: string}
                    vmConfig:
                      properties:
                        env:
                          items:
                            properties:
                              name: {type: string}
                              value: {type: string}
                              valueFrom: {enum: [INLINE, HOST], type: string}
                            type: object
                          type: array
                      type: object
                  type: object
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: virtualservices.networking.istio.io
spec:
  group: networking.istio.io
  names:
    categories: [istio-io, networking-istio-io]
    kind: VirtualService
    listKind: VirtualServiceList
    plural: virtualservices
    shortNames: [vs]
    singular: virtualservice
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.gateways", name: Gateways, type: string}
        - {jsonPath: ".spec.hosts", name: Hosts, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                exportTo: {items: {type: string}, type: array}
                gateways: {items: {type: string}, type: array}
                hosts: {items: {type: string}, type: array}
                http:
                  items:
                    properties:
                      corsPolicy:
                        properties:
                          allowCredentials: {type: boolean}
                          allowHeaders: {items: {type: string}, type: array}
                          allowMethods: {items: {type: string}, type: array}
                          allowOrigin: {items: {type: string}, type: array}
                          allowOrigins:
                            items:
                              properties: {exact: {type: string}, prefix: {type: string}, regex: {type: string}}
                              type: object
                            type: array
                          exposeHeaders: {items: {type: string}, type: array}
                          maxAge: {type: string}
                          unmatchedPreflights: {enum: [UNSPECIFIED, FORWARD, IGNORE], type: string}
                        type: object
                      delegate:
                        properties: {name: {type: string}, namespace: {type: string}}
                        type: object
                      directResponse:
                        properties:
                          body:
                            properties: {bytes: {type: string}, string: {type: string}}
                            type: object
                          status: {maximum: 65535, minimum: 0, type: integer}
                        type: object
                      fault:
                        properties:
                          abort:
                            properties:
                              grpcStatus: {type: string}
                              http2Error: {type: string}
                              httpStatus: {maximum: 65535, minimum: 0, type: integer}
                              percentage:
                                properties: {value: {type: number}}
                                type: object
                            type: object
                          delay:
                            properties:
                              exponentialDelay: {type: string}
                              fixedDelay: {type: string}
                              percent: {maximum: 4294967295, minimum: 0, type: integer}
                              percentage:
                                properties: {value: {type: number}}
                                type: object
                            type: object
                        type: object
                      headers:
                        properties:
                          request:
                            properties:
                              add: {additionalProperties: {type: string}, type: object}
                              remove: {items: {type: string}, type: array}
                              set: {additionalProperties: {type: string}, type: object}
                            type: object
                          response:
                            properties:
                              add: {additionalProperties: {type: string}, type: object}
                              remove: {items: {type: string}, type: array}
                              set: {additionalProperties: {type: string}, type: object}
                            type: object
                        type: object
                      match:
                        items:
                          properties:
                            authority:
                              properties: {exact: {type: string}, prefix: {type: string}, regex: {type: string}}
                              type: object
                            gateways: {items: {type: string}, type: array}
                            headers:
                              additionalProperties:
                                properties: {exact: {type: string}, prefix: {type: string}, regex: {type: string}}
                                type: object
                              type: object
                            ignoreUriCase: {type: boolean}
                            method:
                              properties: {exact: {type: string}, prefix: {type: string}, regex: {type: string}}
                              type: object
                            name: {type: string}
                            port: {maximum: 65535, minimum: 0, type: integer}
                            queryParams:
                              additionalProperties:
                                properties: {exact: {type: string}, prefix: {type: string}, regex: {type: string}}
                                type: object
                              type: object
                            scheme:
                              properties: {exact: {type: string}, prefix: {type: string}, regex: {type: string}}
                              type: object
                            sourceLabels: {additionalProperties: {type: string}, type: object}
                            sourceNamespace: {type: string}
                            statPrefix: {type: string}
                            uri:
                              properties: {exact: {type: string}, prefix: {type: string}, regex: {type: string}}
                              type: object
                            withoutHeaders:
                              additionalProperties:
                                properties: {exact: {type: string}, prefix: {type: string}, regex: {type: string}}
                                type: object
                              type: object
                          type: object
                        type: array
                      mirror:
                        properties:
                          host: {type: string}
                          port:
                            properties: {number: {maximum: 65535, minimum: 0, type: integer}}
                            type: object
                          subset: {type: string}
                        type: object
                      mirrorPercent: {maximum: 4294967295, minimum: 0, type: integer}
                      mirrorPercentage:
                        properties: {value: {type: number}}
                        type: object
                      mirror_percent: {maximum: 4294967295, minimum: 0, type: integer}
                      mirrors:
                        items:
                          properties:
                            destination:
                              properties:
                                host: {type: string}
                                port:
                                  properties: {number: {maximum: 65535, minimum: 0, type: integer}}
                                  type: object
                                subset: {type: string}
                              type: object
                            percentage:
                              properties: {value: {type: number}}
                              type: object
                          type: object
                        type: array
                      name: {type: string}
                      redirect:
                        properties:
                          authority: {type: string}
                          derivePort: {enum: [FROM_PROTOCOL_DEFAULT, FROM_REQUEST_PORT], type: string}
                          port: {maximum: 65535, minimum: 0, type: integer}
                          prefixRewrite: {type: string}
                          redirectCode: {maximum: 65535, minimum: 0, type: integer}
                          scheme: {type: string}
                          uri: {type: string}
                        type: object
                      retries:
                        properties:
                          attempts: {maximum: 4294967295, minimum: 0, type: integer}
                          backoff: {type: string}
                          perTryTimeout: {type: string}
                          retryIgnorePreviousHosts: {type: boolean}
                          retryOn: {type: string}
                          retryRemoteLocalities: {type: boolean}
                        type: object
                      rewrite:
                        properties:
                          authority: {type: string}
                          uri: {type: string}
                          uriRegexRewrite:
                            properties: {match: {type: string}, rewrite: {type: string}}
                            type: object
                        type: object
                      route:
                        items:
                          properties:
                            destination:
                              properties:
                                host: {type: string}
                                port:
                                  properties: {number: {maximum: 65535, minimum: 0, type: integer}}
                                  type: object
                                subset: {type: string}
                              type: object
                            headers:
                              properties:
                                request:
                                  properties:
                                    add: {additionalProperties: {type: string}, type: object}
                                    remove: {items: {type: string}, type: array}
                                    set: {additionalProperties: {type: string}, type: object}
                                  type: object
                                response:
                                  properties:
                                    add: {additionalProperties: {type: string}, type: object}
                                    remove: {items: {type: string}, type: array}
                                    set: {additionalProperties: {type: string}, type: object}
                                  type: object
                              type: object
                            weight: {maximum: 4294967295, minimum: 0, type: integer}
                          type: object
                        type: array
                      timeout: {type: string}
                    type: object
                  type: array
                tcp:
                  items:
                    properties:
                      match:
                        items:
                          properties:
                            destinationSubnets: {items: {type: string}, type: array}
                            gateways: {items: {type: string}, type: array}
                            port: {maximum: 65535, minimum: 0, type: integer}
                            sourceLabels: {additionalProperties: {type: string}, type: object}
                            sourceNamespace: {type: string}
                            sourceSubnet: {type: string}
                          type: object
                        type: array
                      route:
                        items:
                          properties:
                            destination:
                              properties:
                                host: {type: string}
                                port:
                                  properties: {number: {maximum: 65535, minimum: 0, type: integer}}
                                  type: object
                                subset: {type: string}
                              type: object
                            weight: {maximum: 4294967295, minimum: 0, type: integer}
                          type: object
                        type: array
                    type: object
                  type: array
                tls:
                  items:
                    properties:
                      match:
                        items:
                          properties:
                            destinationSubnets: {items: {type: string}, type: array}
                            gateways: {items: {type: string}, type: array}
                            port: {maximum: 65535, minimum: 0, type: integer}
                            sniHosts: {items: {type: string}, type: array}
                            sourceLabels: {additionalProperties: {type: string}, type: object}
                            sourceNamespace: {type: string}
                          type: object
                        type: array
                      route:
                        items:
                          properties:
                            destination:
                              properties:
                                host: {type: string}
                                port:
                                  properties: {number: {maximum: 65535, minimum: 0, type: integer}}
                                  type: object
                                subset: {type: string}
                              type: object
                            weight: {maximum: 4294967295, minimum: 0, type: integer}
                          type: object
                        type: array
                    type: object
                  type: array
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.gateways", name: Gateways, type: string}
        - {jsonPath: ".spec.hosts", name: Hosts, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1beta1
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.gateways", name: Gateways, type: string}
        - {jsonPath: ".spec.hosts", name: Hosts, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1alpha3
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: wasmplugins.extensions.istio.io
spec:
  group: extensions.istio.io
  names:
    categories: [istio-io, extensions-istio-io]
    kind: WasmPlugin
    listKind: WasmPluginList
    plural: wasmplugins
    singular: wasmplugin
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.phase", name: Phase, type: string}
        - {jsonPath: ".spec.url", name: URL, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1alpha1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                failStrategy: {enum: [FAIL_CLOSE, FAIL_OPEN, FAIL_RELOAD], type: string}
                imagePullPolicy: {enum: [UNSPECIFIED_POLICY, IfNotPresent, Always], type: string}
                imagePullSecret: {type: string}
                match:
                  items:
                    properties:
                      mode: {enum: [UNDEFINED, CLIENT, SERVER, CLIENT_AND_SERVER], type: string}
                      ports:
                        items:
                          properties: {number: {maximum: 65535, minimum: 0, type: integer}}
                          type: object
                        type: array
                    type: object
                  type: array
                phase: {enum: [UNSPECIFIED_PHASE, AUTHN, AUTHZ, STATS], type: string}
                pluginConfig: {type: object, x-kubernetes-preserve-unknown-fields: true}
                pluginName: {type: string}
                priority: {maximum: 2147483647, minimum: -2147483648, type: integer}
                selector:
                  properties: {matchLabels: {additionalProperties: {type: string}, type: object}}
                  type: object
                sha256: {type: string}
                targetRef:
                  properties:
                    group: {type: string}
                    kind: {type: string}
                    name: {type: string}
                    namespace: {type: string}
                  type: object
                targetRefs:
                  items:
                    properties:
                      group: {type: string}
                      kind: {type: string}
                      name: {type: string}
                      namespace: {type: string}
                    type: object
                  type: array
                type: {enum: [UNSPECIFIED_PLUGIN_TYPE, HTTP, NETWORK], type: string}
                url: {type: string}
                verificationKey: {type: string}
                vmConfig:
                  properties:
                    env:
                      items:
                        properties:
                          name: {type: string}
                          value: {type: string}
                          valueFrom: {enum: [INLINE, HOST], type: string}
                        type: object
                      type: array
                  type: object
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: workloadentries.networking.istio.io
spec:
  group: networking.istio.io
  names:
    categories: [istio-io, networking-istio-io]
    kind: WorkloadEntry
    listKind: WorkloadEntryList
    plural: workloadentries
    shortNames: [we]
    singular: workloadentry
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - {jsonPath: ".spec.address", name: Address, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                address: {type: string}
                labels: {additionalProperties: {type: string}, type: object}
                locality: {type: string}
                network: {type: string}
                ports: {additionalProperties: {maximum: 65535, minimum: 0, type: integer}, type: object}
                serviceAccount: {type: string}
                weight: {maximum: 4294967295, minimum: 0, type: integer}
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.address", name: Address, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1beta1
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
    - additionalPrinterColumns:
        - {jsonPath: ".spec.address", name: Address, type: string}
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1alpha3
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations: {helm.sh/resource-policy: keep}
  labels: {app.kubernetes.io/part-of: lateen, lateen.mesh/component: base}
  name: workloadgroups.networking.istio.io
spec:
  group: networking.istio.io
  names:
    categories: [istio-io, networking-istio-io]
    kind: WorkloadGroup
    listKind: WorkloadGroupList
    plural: workloadgroups
    shortNames: [wg]
    singular: workloadgroup
  scope: Namespaced
  versions:
    - additionalPrinterColumns:
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1
      schema:
        openAPIV3Schema: &schema
          properties:
            spec:
              properties:
                metadata:
                  properties:
                    annotations: {additionalProperties: {type: string}, type: object}
                    labels: {additionalProperties: {type: string}, type: object}
                  type: object
                probe:
                  properties:
                    exec:
                      properties: {command: {items: {type: string}, type: array}}
                      type: object
                    failureThreshold: {maximum: 4294967295, minimum: 0, type: integer}
                    grpc:
                      properties: {port: {maximum: 65535, minimum: 0, type: integer}, service: {type: string}}
                      type: object
                    httpGet:
                      properties:
                        host: {type: string}
                        httpHeaders:
                          items:
                            properties: {name: {type: string}, value: {type: string}}
                            type: object
                          type: array
                        path: {type: string}
                        port: {maximum: 65535, minimum: 0, type: integer}
                        scheme: {type: string}
                      type: object
                    initialDelaySeconds: {maximum: 4294967295, minimum: 0, type: integer}
                    periodSeconds: {maximum: 4294967295, minimum: 0, type: integer}
                    successThreshold: {maximum: 4294967295, minimum: 0, type: integer}
                    tcpSocket:
                      properties: {host: {type: string}, port: {maximum: 65535, minimum: 0, type: integer}}
                      type: object
                    timeoutSeconds: {maximum: 4294967295, minimum: 0, type: integer}
                  type: object
                template:
                  properties:
                    address: {type: string}
                    labels: {additionalProperties: {type: string}, type: object}
                    locality: {type: string}
                    network: {type: string}
                    ports: {additionalProperties: {maximum: 65535, minimum: 0, type: integer}, type: object}
                    serviceAccount: {type: string}
                    weight: {maximum: 4294967295, minimum: 0, type: integer}
                  type: object
              type: object
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          type: object
      served: true
      storage: true
      subresources: {status: {}}
    - additionalPrinterColumns:
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1beta1
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
    - additionalPrinterColumns:
        - jsonPath: ".status.conditions[?(@.type==\"Accepted\")].status"
          name: Accepted
          type: string
        - {jsonPath: ".metadata.creationTimestamp", name: Age, type: date}
      name: v1alpha3
      schema:
        openAPIV3Schema: *schema
      served: true
      storage: false
      subresources: {status: {}}
