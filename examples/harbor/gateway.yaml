apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: harbor}
spec:
  selector: {istio: ingressgateway}
  servers:
    - port: {name: http, number: 80, protocol: HTTP}
      hosts: ["*"]
