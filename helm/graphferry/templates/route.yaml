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
        - path: {type: PathPrefix, value: /tensorflow.serving.PredictionService}
        - path: {type: PathPrefix, value: /tensorflow.serving.ModelService}
      backendRefs:
        - {name: {{ include "graphferry.name" . | quote }}, port: {{ .Values.server.grpcPort }}}
    - matches:
        - path: {type: PathPrefix, value: /v2}
        - path: {type: PathPrefix, value: /v1/models}
      backendRefs:
        - {name: {{ include "graphferry.name" . | quote }}, port: {{ .Values.server.httpPort }}}
{{- end }}
