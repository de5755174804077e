# The mesh of identity.py, in meshcheck's short form.
PeerAuthentication istio-system/default: {mtls: {mode: STRICT}}
ServiceEntry shop/first:
  hosts: [first.example.org]
  resolution: STATIC
  ports: &queue [{name: tcp, number: 5672, protocol: TCP, targetPort: 9000}]
  endpoints: [{address: 203.0.113.11}]
ServiceEntry shop/second:
  hosts: [second.example.org]
  resolution: STATIC
  ports: *queue
  endpoints: [{address: 203.0.113.12}]
DestinationRule shop/ledger: {host: ledger, trafficPolicy: {tls: {mode: ISTIO_MUTUAL}}}
# A retry would hide a lost request.
VirtualService shop/api: {hosts: [api], http: [{route: [{destination: {host: api, port: {number: 80}}}], retries: {attempts: 0}}]}
AuthorizationPolicy shop/ledger:
  selector: {matchLabels: {app: ledger}}
  action: DENY
  rules: [{from: [{source: {principals: [cluster.local/ns/shop/sa/guest]}}], to: [{operation: {paths: [/shop.Ledger/Erase]}}]}]
