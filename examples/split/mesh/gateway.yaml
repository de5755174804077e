apiVersion: networking.istio.io/v1
kind: Gateway
metadata: {name: harbor}
spec:
  selector: {app: harbor}
  servers:
    - port: {name: http, number: 8080, protocol: HTTP}
      bind: 127.0.0.1
      hosts: ["*"]
