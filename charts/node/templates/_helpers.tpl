{{- define "node.ownLabels" -}}
istio.io/rev: {{ .Values.revision | default "default" | quote }}
app.kubernetes.io/name: node
app.kubernetes.io/part-of: lateen
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
lateen.mesh/component: node
{{- end }}

{{- define "node.labels" -}}
{{ mergeOverwrite dict .Values.labels (include "node.ownLabels" . | fromYaml) | toYaml }}
{{- end }}

{{- define "node.image" -}}
{{- if contains "/" .Values.image }}
{{- quote .Values.image }}
{{- else }}
{{- $tag := .Values.tag | default .Values.global.tag | default .Chart.AppVersion }}
{{- printf "%s/%s:%s" (.Values.hub | default .Values.global.hub) .Values.image $tag | quote }}
{{- end }}
{{- end }}

{{/* Where the pods run, and how they get their image. */}}
{{- define "node.placement" -}}
nodeSelector:
  {{- mergeOverwrite (dict "kubernetes.io/os" "linux") .Values.nodeSelector | toYaml | nindent 2 }}
{{- range $key, $value := pick .Values "affinity" "tolerations" "priorityClassName" }}
{{- if $value }}{{ dict $key $value | toYaml | nindent 0 }}{{ end }}
{{- end }}
{{- with .Values.global.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}
