{{- define "gateway.name" -}}
{{ .Values.name | default .Release.Name }}
{{- end }}

{{- define "gateway.account" -}}
{{ .Values.serviceAccount.name | default (include "gateway.name" .) | quote }}
{{- end }}

{{- define "gateway.selector" -}}
app: {{ .Values.labels.app | default (include "gateway.name" .) | quote }}
istio: {{ .Values.labels.istio | default (include "gateway.name" . | trimPrefix "istio-") | quote }}
{{- end }}

{{- define "gateway.ownLabels" -}}
{{ include "gateway.selector" . }}
{{- with .Values.revision }}
istio.io/rev: {{ quote . }}
{{- end }}
app.kubernetes.io/name: {{ include "gateway.name" . | quote }}
app.kubernetes.io/part-of: lateen
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
lateen.mesh/component: gateway
{{- end }}

{{- define "gateway.labels" -}}
{{ mergeOverwrite dict .Values.labels (include "gateway.ownLabels" . | fromYaml) | toYaml }}
{{- end }}

{{/* Takes a list of the root and more annotations. */}}
{{- define "gateway.metadata" -}}
{{- $root := index . 0 -}}
namespace: {{ quote $root.Release.Namespace }}
labels:
  {{- include "gateway.labels" $root | nindent 2 }}
{{- with mergeOverwrite dict $root.Values.annotations (index . 1) }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The entries of a map whose values are not empty. Takes a list of the indentation and the map. */}}
{{- define "gateway.ifSet" -}}
{{- range $key, $value := index . 1 }}
{{- if $value }}{{ dict $key $value | toYaml | nindent (index $ 0) }}{{ end }}
{{- end }}
{{- end }}
