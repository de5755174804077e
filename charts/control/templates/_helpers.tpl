{{/* `lateen install` renders these charts too, and knows the functions in crates/install/src/chart/functions.rs. */}}

{{- define "control.revision" -}}
{{ .Values.revision | default "default" }}
{{- end }}

{{/* What the names of a revision's objects end in. */}}
{{- define "control.suffix" -}}
{{ if ne (include "control.revision" .) "default" }}-{{ .Values.revision }}{{ end }}
{{- end }}

{{- define "control.name" -}}
istiod{{ include "control.suffix" . }}
{{- end }}

{{- define "control.tag" -}}
{{ .Values.global.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "control.selector" -}}
app: istiod
istio.io/rev: {{ include "control.revision" . | quote }}
{{- end }}

{{- define "control.labels" -}}
istio.io/rev: {{ include "control.revision" . | quote }}
app.kubernetes.io/name: control
app.kubernetes.io/part-of: lateen
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
lateen.mesh/component: control
{{- end }}

{{/* The entries of a map whose values are not empty. Takes a list of the indentation and the map. */}}
{{- define "control.ifSet" -}}
{{- range $key, $value := index . 1 }}
{{- if $value }}{{ dict $key $value | toYaml | nindent (index $ 0) }}{{ end }}
{{- end }}
{{- end }}

{{/* The control plane reads and validates every kind in these. */}}
{{- define "control.istioGroups" -}}
[extensions.istio.io, networking.istio.io, security.istio.io, telemetry.istio.io]
{{- end }}
