# A control plane, and an agent and a proxy on each node.
components:
  cni: {enabled: true}
  ztunnel: {enabled: true}
  ingressGateways:
    - {name: istio-ingressgateway, enabled: false}
values:
  profile: ambient
