{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "gateway.account" . }}
  {{- include "gateway.metadata" (list . .Values.serviceAccount.annotations) | nindent 2 }}
# The proxy never calls the API server. Its token for the control plane is another one.
automountServiceAccountToken: {{ if or .Values.initContainers .Values.additionalContainers }}true{{ else }}false{{ end }}
{{- end }}
{{- if .Values.rbac.enabled }}
---
# The control plane sends a Secret only to a gateway that could read it.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "gateway.name" . | quote }}
  {{- include "gateway.metadata" (list . dict) | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "gateway.name" . | quote }}
  {{- include "gateway.metadata" (list . dict) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "gateway.name" . | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "gateway.account" . }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
