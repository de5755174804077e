{{- define "cni.ownLabels" -}}
istio.io/rev: {{ .Values.revision | default "default" | quote }}
app.kubernetes.io/name: cni
app.kubernetes.io/part-of: lateen
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
lateen.mesh/component: node
{{- end }}

{{- define "cni.labels" -}}
{{ mergeOverwrite dict .Values.labels (include "cni.ownLabels" . | fromYaml) | toYaml }}
{{- end }}

{{- define "cni.image" -}}
{{- if contains "/" .Values.image }}
{{- quote .Values.image }}
{{- else }}
{{- $tag := .Values.tag | default .Values.global.tag | default .Chart.AppVersion }}
{{- printf "%s/%s:%s" (.Values.hub | default .Values.global.hub) .Values.image $tag | quote }}
{{- end }}
{{- end }}

{{/* Where the pods run, and how they get their image. */}}
{{- define "cni.placement" -}}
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

{{/* Not empty if pods are enrolled. */}}
{{- define "cni.ambient" -}}
{{ if or .Values.ambient.enabled (eq .Values.profile "ambient") }}true{{ end }}
{{- end }}

{{- define "cni.repair" -}}
{{- $repair := .Values.repair }}
{{- if not $repair.enabled }}off
{{- else if $repair.repairPods }}in-place
{{- else if $repair.deletePods }}delete
{{- else if $repair.labelPods }}label
{{- else }}off
{{- end }}
{{- end }}
