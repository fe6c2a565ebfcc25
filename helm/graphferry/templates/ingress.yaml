{{- with .Values.ingress }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
{{ include "graphferry.metadata" (dict "root" $ "annotations" .annotations) }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          {{- $protocol := .protocol }}
          {{- range ternary (list "/") (list "/v2" "/v1/models") (eq $protocol "grpc") }}
          - path: {{ . }}
            pathType: Prefix
            backend:
              service:
                name: {{ include "graphferry.name" $ | quote }}
                port: {name: {{ $protocol }}}
          {{- end }}
{{- end }}
{{- end }}
