revision: canary
istioNamespace: control
tag: "2"
network: east
multiCluster: {clusterName: one}
terminationGracePeriodSeconds: 604800
env: {LATEEN_LOG: debug}
podLabels: {team: net}
---
xdsAddress: control.example.com:443
workers: 0
imagePullPolicy: Never
