{{- with .Values.models.config }}
apiVersion: v1
kind: ConfigMap
{{ include "graphferry.metadata" (dict "root" $ "suffix" "-models") }}
data:
  models.config: {{ toJson . }}
{{- end }}
