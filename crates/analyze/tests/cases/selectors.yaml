apiVersion: v1
kind: Namespace
metadata: {name: default, labels: {istio-injection: enabled}}
---
apiVersion: v1
kind: Namespace
metadata: {name: ambient, labels: {istio.io/dataplane-mode: ambient}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {metadata: {labels: {app: web, tier: front}}, spec: {containers: [{name: app}]}}}
---
apiVersion: networking.istio.io/v1 # IST0111
kind: Sidecar
metadata: {name: one}
spec: {egress: [{hosts: [./*]}]}
---
apiVersion: networking.istio.io/v1 # IST0111
kind: Sidecar
metadata: {name: two}
spec: {egress: [{hosts: [./*]}]}
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: by-app}
spec: {workloadSelector: {labels: {app: web}}, egress: [{hosts: [./*]}]} # IST0110
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: by-tier}
spec: {workloadSelector: {labels: {tier: front}}, egress: [{hosts: [./*]}]} # IST0110
---
apiVersion: networking.istio.io/v1
kind: Sidecar
metadata: {name: astray}
spec: {workloadSelector: {labels: {app: wbe}}, egress: [{hosts: [./*]}]} # IST0101
---
apiVersion: networking.istio.io/v1 # IST0167
kind: Sidecar
metadata: {name: idle, namespace: ambient}
spec: {egress: [{hosts: [./*]}]}
---
apiVersion: telemetry.istio.io/v1 # IST0160
kind: Telemetry
metadata: {name: one}
spec: {accessLogging: [{}]} # IST0157
---
apiVersion: telemetry.istio.io/v1 # IST0160
kind: Telemetry
metadata: {name: two}
spec: {accessLogging: [{providers: [{name: envoy}]}]}
---
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: by-app}
spec: {selector: {matchLabels: {app: web}}} # IST0159
---
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: by-tier}
spec: {selector: {matchLabels: {tier: front}}} # IST0159
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: astray}
spec: {selector: {matchLabels: {app: wbe}}} # IST0127
---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: callers}
spec:
  selector: {matchLabels: {app: web}}
  action: DENY
  rules:
    - from: [{source: {namespaces: [ambient]}}] # LAT0008
    - from: [{source: {notNamespaces: [elsewhere]}}] # LAT0010
