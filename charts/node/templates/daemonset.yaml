{{- $own := dict "app" "ztunnel" "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none" }}
{{- $revision := .Values.revision | default "default" }}
{{- $service := "istiod" }}
{{- if ne $revision "default" }}
{{- $service = printf "istiod-%s" $revision }}
{{- end }}
{{- $control := printf "%s.%s.svc:15012" $service (.Values.istioNamespace | default .Release.Namespace) }}
{{- $settings := dict "LATEEN_LOG" .Values.logLevel "TRUST_DOMAIN" .Values.meshConfig.trustDomain }}
{{- $settings = mergeOverwrite $settings (dict "ISTIO_META_CLUSTER_ID" .Values.multiCluster.clusterName "ISTIO_META_NETWORK" .Values.network) }}
{{- $settings = mergeOverwrite $settings (dict "LATEEN_DRAIN_LIMIT" (printf "%vs" .Values.terminationGracePeriodSeconds)) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: ztunnel
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "node.labels" . | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ztunnel
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "node.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {app: ztunnel}
  updateStrategy:
    {{- toYaml .Values.updateStrategy | nindent 4 }}
  template:
    metadata:
      labels:
        {{- mergeOverwrite dict .Values.podLabels (include "node.labels" . | fromYaml) $own | toYaml | nindent 8 }}
      annotations:
        {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: ztunnel
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      {{- include "node.placement" . | nindent 6 }}
      containers:
        - name: istio-proxy
          image: {{ include "node.image" . }}
          {{- with .Values.imagePullPolicy | default .Values.global.imagePullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - proxy
            - --role=node
            - {{ printf "--control=https://%s" (.Values.xdsAddress | default $control) | quote }}
            - --workers={{ .Values.workers }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: INSTANCE_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: SERVICE_ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: INPOD_UDS, value: /var/run/ztunnel/ztunnel.sock}
            {{- range $name, $value := mergeOverwrite $settings .Values.env }}
            {{- if $value }}
            - {name: {{ quote $name }}, value: {{ quote $value }}}
            {{- end }}
            {{- end }}
          ports:
            - {name: ztunnel-stats, containerPort: 15020}
          readinessProbe:
            httpGet: {path: /healthz/ready, port: 15021}
            periodSeconds: 2
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            runAsUser: 0
            runAsGroup: 1337
            readOnlyRootFilesystem: true
            appArmorProfile: {type: Unconfined}
            {{- with .Values.seLinuxOptions }}
            seLinuxOptions:
              {{- toYaml . | nindent 14 }}
            {{- end }}
            capabilities:
              drop: [ALL]
              # To mark its sockets, to call from a client's address, and to open sockets in pods.
              add: [NET_ADMIN, NET_RAW, SYS_ADMIN]
          volumeMounts:
            - {name: istio-token, mountPath: /var/run/secrets/tokens}
            - {name: istiod-ca-cert, mountPath: /var/run/secrets/istio}
            - {name: agent-socket, mountPath: /var/run/ztunnel}
      volumes:
        - name: istio-token
          projected:
            sources:
              - serviceAccountToken: {path: istio-token, audience: {{ quote .Values.global.sds.token.aud }}, expirationSeconds: 43200}
        - {name: istiod-ca-cert, configMap: {name: istio-ca-root-cert}}
        - {name: agent-socket, hostPath: {path: /var/run/ztunnel, type: DirectoryOrCreate}}
