{{- if .Values.serviceMonitor.enabled }}
{{- $name := include "cistern.name" . }}
{{- if .Values.agent.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-agent
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "cistern.labels" (list . "agent") | nindent 4 }}
spec:
  clusterIP: None
  selector:
    {{- include "cistern.selector" (list . "agent") | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "cistern.labels" (list . "controller") | fromYaml) (.Values.serviceMonitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cistern
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
  endpoints:
    - {port: metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
