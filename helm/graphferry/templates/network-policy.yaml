{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "graphferry.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{- include "graphferry.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: grpc}, {port: http}]
      from:
        {{- /* The Pod of `helm test`. It also keeps the list from being empty, which would admit everyone. */}}
        - podSelector:
            matchLabels: {{- include "graphferry.release" . | nindent 14 }}
        {{- range .Values.networkPolicy.from }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
