{{- $namespace := .Release.Namespace }}
{{- if ne (.Values.global.istioNamespace | default $namespace) $namespace }}
{{- fail (printf "global.istioNamespace must be the namespace of the release, %s" $namespace) }}
{{- end }}
{{- $proxy := dict "discoveryAddress" (printf "%s.%s.svc:15012" (include "control.name" .) $namespace) }}
{{- with .Values.global.meshID }}
{{- $proxy = mergeOverwrite $proxy (dict "meshId" .) }}
{{- end }}
{{- if eq .Values.profile "ambient" }}
{{- $proxy = mergeOverwrite $proxy (dict "proxyMetadata" (dict "ISTIO_META_ENABLE_HBONE" "true")) }}
{{- end }}
{{- $pilot := pick (mergeOverwrite (deepCopy .Values) .Values.pilot) "cni" }}
{{- $mesh := mergeOverwrite (dict "rootNamespace" $namespace "defaultConfig" $proxy) .Values.meshConfig }}
{{- $global := mergeOverwrite (deepCopy .Values.global) (dict "istioNamespace" $namespace "tag" (include "control.tag" .)) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio{{ include "control.suffix" . }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "control.labels" . | nindent 4 }}
data:
  mesh: |
    {{- toYaml $mesh | nindent 4 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: istio-sidecar-injector{{ include "control.suffix" . }}
  namespace: {{ quote $namespace }}
  labels:
    {{- include "control.labels" . | nindent 4 }}
data:
  values: |
    {{- dict "revision" .Values.revision "global" $global "pilot" $pilot "sidecarInjectorWebhook" .Values.sidecarInjectorWebhook | toPrettyJson | nindent 4 }}
