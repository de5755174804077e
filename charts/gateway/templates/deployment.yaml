{{- $labels := mergeOverwrite (include "gateway.labels" . | fromYaml) (dict "sidecar.istio.io/inject" "true") }}
{{- with .Values.dataPlane }}
{{- $labels = mergeOverwrite $labels (dict "lateen.mesh/proxy" .) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "gateway.name" . | quote }}
  {{- include "gateway.metadata" (list . dict) | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  {{- include "gateway.ifSet" (list 2 (pick .Values "strategy" "minReadySeconds")) }}
  selector:
    matchLabels:
      {{- include "gateway.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml $labels | nindent 8 }}
      annotations:
        {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ include "gateway.account" . }}
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- include "gateway.ifSet" (list 6 (pick .Values "securityContext" "imagePullSecrets" "dnsPolicy" "dnsConfig")) }}
      {{- include "gateway.ifSet" (list 6 (pick .Values "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints")) }}
      {{- include "gateway.ifSet" (list 6 (pick .Values "priorityClassName" "volumes" "initContainers")) }}
      containers:
        - name: istio-proxy
          # Injection fills in the image and the rest of the proxy.
          image: auto
          {{- include "gateway.ifSet" (list 10 (dict "securityContext" .Values.containerSecurityContext)) }}
          {{- include "gateway.ifSet" (list 10 (pick .Values "imagePullPolicy" "resources" "volumeMounts" "lifecycle" "readinessProbe")) }}
          {{- if or .Values.env .Values.envVarFrom }}
          env:
            {{- range $name, $value := .Values.env }}
            - {name: {{ quote $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- with .Values.envVarFrom }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
        {{- with .Values.additionalContainers }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
