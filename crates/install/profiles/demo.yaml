# Both gateways and access logs, small enough for a laptop.
meshConfig:
  accessLogFile: /dev/stdout
components:
  egressGateways:
    - {name: istio-egressgateway, enabled: true}
values:
  global:
    proxy:
      resources: &small
        requests: {cpu: 10m, memory: 40Mi}
  pilot:
    autoscaleEnabled: false
    resources: *small
  gateways:
    istio-egressgateway:
      autoscaleEnabled: false
      resources: *small
    istio-ingressgateway:
      autoscaleEnabled: false
      resources: *small
      ports:
        - {name: status-port, port: 15021, targetPort: 15021}
        - {name: http2, port: 80, targetPort: 8080}
        - {name: https, port: 443, targetPort: 8443}
        - {name: tcp, port: 31400, targetPort: 31400}
        - {name: tls, port: 15443, targetPort: 15443}
