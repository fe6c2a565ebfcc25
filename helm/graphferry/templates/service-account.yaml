{{- if not .Values.serviceAccount.name }}
apiVersion: v1
kind: ServiceAccount
{{ include "graphferry.metadata" (dict "root" . "annotations" .Values.serviceAccount.annotations) }}
{{- end }}
