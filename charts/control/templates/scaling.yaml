{{- $own := mergeOverwrite (deepCopy .Values) .Values.pilot }}
{{- if $own.autoscaleEnabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "control.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "control.labels" . | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "control.name" . }}}
  minReplicas: {{ max $own.autoscaleMin $own.replicaCount }}
  maxReplicas: {{ max $own.autoscaleMax $own.autoscaleMin $own.replicaCount }}
  metrics:
    {{- range $resource, $goal := pick $own "cpu" "memory" }}
    {{- with $goal.targetAverageUtilization }}
    - type: Resource
      resource: {name: {{ $resource }}, target: {type: Utilization, averageUtilization: {{ . }}}}
    {{- end }}
    {{- end }}
  {{- include "control.ifSet" (list 2 (dict "behavior" $own.autoscaleBehavior)) }}
{{- end }}
{{- if .Values.global.defaultPodDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "control.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "control.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "control.selector" . | nindent 6 }}
  {{- $budget := $own.pdb | default dict }}
  {{- if not (pick $budget "minAvailable" "maxUnavailable") }}
  maxUnavailable: 1
  {{- end }}
  {{- with $budget }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
