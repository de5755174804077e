{{- $own := mergeOverwrite (deepCopy .Values) .Values.pilot -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "control.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    app: istiod
    {{- include "control.labels" . | nindent 4 }}
  {{- with $own.serviceAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "control.selector" . | nindent 4 }}
  ports:
    - {name: https-dns, port: 15012, protocol: TCP}
    - {name: http-monitoring, port: 15014, protocol: TCP}
    - {name: https-webhook, port: 443, targetPort: 15017, protocol: TCP}
  {{- include "control.ifSet" (list 2 (pick $own "ipFamilyPolicy" "ipFamilies")) }}
