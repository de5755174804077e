{{- range $tag := .Values.revisionTags }}
{{- /* A revision answers to its own name already. */}}
{{- if ne $tag (include "control.revision" $) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: istio-revision-tag-{{ $tag }}
  labels:
    app: sidecar-injector
    istio.io/tag: {{ quote $tag }}
    {{- include "control.labels" $ | nindent 4 }}
  {{- with $.Values.sidecarInjectorWebhookAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  {{- include "control.injectors" (dict "root" $ "name" $tag) | nindent 2 }}
{{- if and (eq $tag "default") $.Values.global.configValidation }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: istio-revision-tag-default
  labels:
    istio.io/tag: default
    {{- include "control.labels" $ | nindent 4 }}
webhooks:
  {{- include "control.unlabelledValidator" $ | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
