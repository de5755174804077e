{{- $revision := include "control.revision" . -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: istio-sidecar-injector{{ include "control.suffix" . }}
  labels:
    app: sidecar-injector
    {{- include "control.labels" . | nindent 4 }}
  {{- with .Values.sidecarInjectorWebhookAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  {{- include "control.injectors" (dict "root" . "name" $revision) | nindent 2 }}
{{- if .Values.global.configValidation }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: istio-validator{{ include "control.suffix" . }}-{{ .Release.Namespace }}
  labels:
    {{- include "control.labels" . | nindent 4 }}
webhooks:
  - name: rev.validation.istio.io
    {{- include "control.validation" . | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: istio.io/rev, operator: In, values: [{{ quote $revision }}]}
  {{- if eq $revision "default" }}
  {{- include "control.unlabelledValidator" . | nindent 2 }}
  {{- end }}
{{- end }}
