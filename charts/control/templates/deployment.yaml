{{- $own := mergeOverwrite (deepCopy .Values) .Values.pilot }}
{{- $global := .Values.global }}
{{- $image := $own.image }}
{{- if not (contains "/" $image) }}
{{- $image = printf "%s/%s:%s" ($own.hub | default $global.hub) $image ($own.tag | default (include "control.tag" .)) }}
{{- end }}
{{- $labels := mergeOverwrite (include "control.labels" . | fromYaml) (include "control.selector" . | fromYaml) }}
{{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "15014" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "control.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- mergeOverwrite dict $own.deploymentLabels $labels | toYaml | nindent 4 }}
  {{- with $own.deploymentAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if not $own.autoscaleEnabled }}
  replicas: {{ $own.replicaCount }}
  {{- end }}
  strategy:
    rollingUpdate:
      maxSurge: {{ toYaml $own.rollingMaxSurge }}
      maxUnavailable: {{ toYaml $own.rollingMaxUnavailable }}
  selector:
    matchLabels:
      {{- include "control.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- mergeOverwrite dict $own.podLabels $labels (dict "sidecar.istio.io/inject" "false") | toYaml | nindent 8 }}
      annotations:
        {{- mergeOverwrite $scrape $own.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "control.name" . }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1337
        runAsGroup: 1337
        seccompProfile: {type: RuntimeDefault}
      {{- with $global.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- include "control.ifSet" (list 6 (pick $global "priorityClassName")) }}
      {{- include "control.ifSet" (list 6 (pick $own "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" "volumes")) }}
      containers:
        - name: discovery
          image: {{ quote $image }}
          args:
            - control
            - {{ printf "--domain=%s" $global.proxy.clusterDomain | quote }}
            - {{ printf "--cluster-id=%s" ($global.multiCluster.clusterName | default "Kubernetes") | quote }}
            - {{ printf "--token-audience=%s" $global.sds.token.aud | quote }}
            {{- range $own.extraContainerArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: REVISION, value: {{ include "control.revision" . | quote }}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
            - {name: CA_TRUSTED_NODE_ACCOUNTS, value: {{ printf "%s/ztunnel" ($own.trustedZtunnelNamespace | default .Release.Namespace) | quote }}}
            {{- $level := $global.logging.level | trimPrefix "default:" | trimPrefix "all:" }}
            {{- range $name, $value := mergeOverwrite (dict "LATEEN_LOG" $level) $own.env }}
            - {name: {{ quote $name }}, value: {{ quote $value }}}
            {{- end }}
          ports:
            - {name: tls-xds, containerPort: 15012}
            - {name: http-monitoring, containerPort: 15014}
            - {name: https-webhooks, containerPort: 15017}
          readinessProbe:
            httpGet: {path: /ready, port: http-monitoring}
            periodSeconds: 2
            timeoutSeconds: 5
          # Until the API server learns that this pod is leaving, it still calls its webhooks.
          lifecycle:
            preStop:
              sleep: {seconds: 3}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- include "control.ifSet" (list 10 (pick $global "imagePullPolicy")) }}
          {{- include "control.ifSet" (list 10 (pick $own "resources" "volumeMounts")) }}
