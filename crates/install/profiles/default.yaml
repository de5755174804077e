# A control plane and an ingress gateway.
components:
  ingressGateways:
    - {name: istio-ingressgateway, enabled: true}
  egressGateways:
    - {name: istio-egressgateway, enabled: false}
