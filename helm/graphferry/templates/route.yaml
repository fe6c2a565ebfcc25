{{- if .Values.route.enabled }}
{{- /* A Gateway may refuse a GRPCRoute beside an HTTPRoute of the same host, so one route carries both. */}}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
{{ include "graphferry.metadata" (dict "root" .) }}
spec:
  parentRefs: {{ toJson .Values.route.parentRefs }}
  {{- with .Values.route.hostnames }}
  hostnames: {{ toJson . }}
  {{- end }}
  rules:
    - matches:
        - path: {type: PathPrefix, value: /inference.GRPCInferenceService}
      backendRefs:
        - {name: {{ include "graphferry.name" . | quote }}, port: {{ .Values.server.grpcPort }}}
    - matches:
        - path: {type: PathPrefix, value: /v2}
      backendRefs:
        - {name: {{ include "graphferry.name" . | quote }}, port: {{ .Values.server.httpPort }}}
{{- end }}
