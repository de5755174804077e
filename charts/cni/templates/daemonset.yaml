{{- $own := dict "k8s-app" "istio-cni-node" "sidecar.istio.io/inject" "false" "istio.io/dataplane-mode" "none" -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: istio-cni-node
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "cni.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels: {k8s-app: istio-cni-node}
  updateStrategy:
    {{- toYaml .Values.updateStrategy | nindent 4 }}
  template:
    metadata:
      labels:
        {{- mergeOverwrite dict .Values.podLabels (include "cni.labels" . | fromYaml) $own | toYaml | nindent 8 }}
      annotations:
        {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: istio-cni
      # It writes the node's own rules, and must start whatever the plugin says.
      hostNetwork: true
      {{- include "cni.placement" . | nindent 6 }}
      containers:
        - name: install-cni
          image: {{ include "cni.image" . }}
          {{- with .Values.pullPolicy | default .Values.global.imagePullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - cni
            - {{ printf "--bin-dir=%s" .Values.cniBinDir | quote }}
            - {{ printf "--conf-dir=%s" .Values.cniConfDir | quote }}
            {{- with .Values.cniConfFileName }}
            - {{ printf "--conf-file=%s" . | quote }}
            {{- end }}
            {{- range .Values.excludeNamespaces }}
            - {{ printf "--exclude-namespace=%s" . | quote }}
            {{- end }}
            - --repair={{ include "cni.repair" . }}
            - {{ printf "--repair-label=%s=%s" .Values.repair.brokenPodLabelKey .Values.repair.brokenPodLabelValue | quote }}
            {{- if include "cni.ambient" . }}
            - --ambient
            {{- if .Values.ambient.dnsCapture }}
            - --dns-capture
            {{- end }}
            {{- end }}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: LATEEN_LOG, value: {{ quote .Values.logging.level }}}
          # A port would be one of the node's.
          startupProbe:
            exec: {command: [lateen, cni, --check]}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 1800
          readinessProbe:
            exec: {command: [lateen, cni, --check]}
            periodSeconds: 15
            timeoutSeconds: 10
          terminationMessagePolicy: FallbackToLogsOnError
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            runAsUser: 0
            runAsGroup: 0
            readOnlyRootFilesystem: true
            appArmorProfile: {type: Unconfined}
            {{- with .Values.seLinuxOptions }}
            seLinuxOptions:
              {{- toYaml . | nindent 14 }}
            {{- end }}
            capabilities:
              drop: [ALL]
              # To write in others' folders; to set rules; to enter pods; to try the plugin on the node; to find pods.
              add: [DAC_OVERRIDE, NET_ADMIN, SYS_ADMIN, SYS_CHROOT, SYS_PTRACE]
          volumeMounts:
            - {name: plugins, mountPath: {{ quote .Values.cniBinDir }}}
            - {name: networks, mountPath: {{ quote .Values.cniConfDir }}}
            - {name: plugin-socket, mountPath: /var/run/lateen-cni}
            - {name: proxy-socket, mountPath: /var/run/ztunnel}
            - {name: processes, mountPath: /host/proc, readOnly: true}
      volumes:
        - {name: plugins, hostPath: {path: {{ quote .Values.cniBinDir }}, type: DirectoryOrCreate}}
        - {name: networks, hostPath: {path: {{ quote .Values.cniConfDir }}, type: DirectoryOrCreate}}
        - {name: plugin-socket, hostPath: {path: /var/run/lateen-cni, type: DirectoryOrCreate}}
        - {name: proxy-socket, hostPath: {path: /var/run/ztunnel, type: DirectoryOrCreate}}
        - {name: processes, hostPath: {path: /proc, type: Directory}}
