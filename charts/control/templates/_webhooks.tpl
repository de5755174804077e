{{/* What every webhook has. The control plane fills in the caBundle. Takes `root` and `path`. */}}
{{- define "control.webhook" -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: Fail
clientConfig:
  service:
    name: {{ include "control.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
    path: {{ .path }}
    port: 443
{{- end }}

{{- define "control.injection" -}}
{{ include "control.webhook" (dict "root" . "path" "/inject") }}
reinvocationPolicy: {{ .Values.sidecarInjectorWebhook.reinvocationPolicy }}
rules:
  - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
{{- end }}

{{/*
The webhooks for the pods that ask for `name`, a revision or a tag. No pod matches two of them, or one of another
name's: a namespace's label counts before a pod's, and `istio-injection` before `istio.io/rev`. Takes `root` and `name`.
*/}}
{{- define "control.injectors" -}}
- name: rev.namespace.sidecar-injector.istio.io
  {{- include "control.injection" .root | nindent 2 }}
  namespaceSelector:
    matchExpressions:
      - {key: istio.io/rev, operator: In, values: [{{ quote .name }}]}
      - {key: istio-injection, operator: DoesNotExist}
  objectSelector:
    matchExpressions:
      - {key: sidecar.istio.io/inject, operator: NotIn, values: ["false"]}
- name: rev.object.sidecar-injector.istio.io
  {{- include "control.injection" .root | nindent 2 }}
  namespaceSelector:
    matchExpressions:
      - {key: istio.io/rev, operator: DoesNotExist}
      - {key: istio-injection, operator: DoesNotExist}
  objectSelector:
    matchExpressions:
      - {key: istio.io/rev, operator: In, values: [{{ quote .name }}]}
      - {key: sidecar.istio.io/inject, operator: NotIn, values: ["false"]}
{{- if eq .name "default" }}
- name: namespace.sidecar-injector.istio.io
  {{- include "control.injection" .root | nindent 2 }}
  namespaceSelector:
    matchExpressions:
      - {key: istio-injection, operator: In, values: [enabled]}
  objectSelector:
    matchExpressions:
      - {key: sidecar.istio.io/inject, operator: NotIn, values: ["false"]}
- name: object.sidecar-injector.istio.io
  {{- include "control.injection" .root | nindent 2 }}
  namespaceSelector:
    matchExpressions:
      - {key: istio.io/rev, operator: DoesNotExist}
      - {key: istio-injection, operator: DoesNotExist}
  objectSelector:
    matchExpressions:
      - {key: istio.io/rev, operator: DoesNotExist}
      - {key: sidecar.istio.io/inject, operator: In, values: ["true"]}
{{- if .root.Values.sidecarInjectorWebhook.enableNamespacesByDefault }}
- name: auto.sidecar-injector.istio.io
  {{- include "control.injection" .root | nindent 2 }}
  namespaceSelector:
    matchExpressions:
      - {key: istio.io/rev, operator: DoesNotExist}
      - {key: istio-injection, operator: DoesNotExist}
      - key: kubernetes.io/metadata.name
        operator: NotIn
        values: [kube-system, kube-public, kube-node-lease, local-path-storage]
  objectSelector:
    matchExpressions:
      - {key: istio.io/rev, operator: DoesNotExist}
      - {key: sidecar.istio.io/inject, operator: DoesNotExist}
{{- end }}
{{- end }}
{{- end }}

{{- define "control.validation" -}}
{{ include "control.webhook" (dict "root" . "path" "/validate") }}
rules:
  - operations: [CREATE, UPDATE]
    apiGroups: {{ include "control.istioGroups" . }}
    apiVersions: ["*"]
    resources: ["*"]
{{- end }}

{{- define "control.unlabelledValidator" -}}
- name: validation.istio.io
  {{- include "control.validation" . | nindent 2 }}
  objectSelector:
    matchExpressions:
      - {key: istio.io/rev, operator: DoesNotExist}
{{- end }}
