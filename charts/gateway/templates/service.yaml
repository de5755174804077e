{{- if ne .Values.service.type "None" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "gateway.name" . | quote }}
  {{- include "gateway.metadata" (list . .Values.service.annotations) | nindent 2 }}
spec:
  selector:
    {{- include "gateway.selector" . | nindent 4 }}
  {{- include "gateway.ifSet" (list 2 (omit .Values.service "annotations" "allocateLoadBalancerNodePorts")) }}
  {{- with pick .Values.service "allocateLoadBalancerNodePorts" }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
