# Nothing: the start for an installation of gateways alone.
components:
  base: {enabled: false}
  pilot: {enabled: false}
  ingressGateways:
    - {name: istio-ingressgateway, enabled: false}
