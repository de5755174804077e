profile: ambient
revision: canary
global: {hub: example.com/mesh, tag: "1", imagePullPolicy: Always, imagePullSecrets: [key]}
cniBinDir: /home/kubernetes/bin
cniConfFileName: 10-net.conflist
excludeNamespaces: [a, b]
repair: {repairPods: false, labelPods: true}
seLinuxOptions: {type: spc_t}
---
image: example.com/lateen:2
ambient: {enabled: true, dnsCapture: false}
repair: {enabled: false}
labels: {team: net}
nodeSelector: {pool: mesh}
tolerations: []
