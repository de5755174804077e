{{- $namespace := quote .Release.Namespace }}
{{- $labels := include "cni.labels" . | nindent 4 }}
{{- $repair := include "cni.repair" . }}
{{- range list "istio-cni" "istio-cni-plugin" }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ . }}
  namespace: {{ $namespace }}
  labels: {{- $labels }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ . }}
  labels: {{- $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ . }}}
subjects:
  - {kind: ServiceAccount, name: {{ . }}, namespace: {{ $namespace }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: istio-cni
  labels: {{- $labels }}
rules:
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [list, watch]
  {{- if or (include "cni.ambient" .) (eq $repair "label") }}
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  {{- end }}
  {{- if eq $repair "delete" }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [delete]
  {{- end }}
---
# What the plugin may ask while its agent is down. Its token is in a file on each node.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: istio-cni-plugin
  labels: {{- $labels }}
rules:
  - apiGroups: [""]
    resources: [namespaces, pods]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets]
    resourceNames: [istio-cni-node]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: istio-cni
  namespace: {{ $namespace }}
  labels: {{- $labels }}
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [istio-cni-plugin]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: istio-cni
  namespace: {{ $namespace }}
  labels: {{- $labels }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: istio-cni}
subjects:
  - {kind: ServiceAccount, name: istio-cni, namespace: {{ $namespace }}}
