{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "graphferry.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{- include "graphferry.selector" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: 15s
      {{- if .Values.token.secret }}
      authorization:
        credentials: {name: {{ quote .Values.token.secret }}, key: {{ quote .Values.token.key }}}
      {{- end }}
      {{- if .Values.tls.secret }}
      scheme: https
      tlsConfig:
        serverName: {{ include "graphferry.host" . | quote }}
        ca:
          secret: {name: {{ quote .Values.tls.secret }}, key: ca.crt}
        {{- with .Values.tls.clientSecret }}
        cert:
          secret: {name: {{ quote . }}, key: tls.crt}
        keySecret: {name: {{ quote . }}, key: tls.key}
        {{- end }}
      {{- end }}
{{- end }}
