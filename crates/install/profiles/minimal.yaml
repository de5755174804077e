# Only a control plane.
components:
  ingressGateways:
    - {name: istio-ingressgateway, enabled: false}
