{{- with .Values.autoscaling }}
{{- if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "gateway.name" $ | quote }}
  {{- include "gateway.metadata" (list $ dict) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "gateway.name" $ | quote }}}
  minReplicas: {{ max .minReplicas $.Values.replicaCount }}
  maxReplicas: {{ max .maxReplicas .minReplicas $.Values.replicaCount }}
  metrics:
    {{- range $resource, $goal := dict "cpu" .targetCPUUtilizationPercentage "memory" .targetMemoryUtilizationPercentage }}
    {{- if $goal }}
    - type: Resource
      resource: {name: {{ $resource }}, target: {type: Utilization, averageUtilization: {{ $goal }}}}
    {{- end }}
    {{- end }}
  {{- include "gateway.ifSet" (list 2 (dict "behavior" .autoscaleBehavior)) }}
{{- end }}
{{- end }}
{{- range $budget := pick .Values "podDisruptionBudget" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "gateway.name" $ | quote }}
  {{- include "gateway.metadata" (list $ dict) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "gateway.selector" $ | nindent 6 }}
  {{- if not (pick $budget "minAvailable" "maxUnavailable") }}
  maxUnavailable: 1
  {{- end }}
  {{- with $budget }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
