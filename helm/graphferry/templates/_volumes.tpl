{{/* The volumes of the server's Pod. */}}
{{- define "graphferry.volumes" -}}
{{- $onNode := dict "emptyDir" dict -}}
- {{ set ((.Values.tmp).volume | default $onNode | deepCopy) "name" "tmp" | toJson }}
{{- with (.Values.cache).claim }}
- name: graphferry-cache
  persistentVolumeClaim: {claimName: {{ quote . }}}
{{- else }}
- {{ set ((.Values.cache).volume | default $onNode | deepCopy) "name" "graphferry-cache" | toJson }}
{{- end }}
{{- if .Values.models.claim }}
- name: models
  persistentVolumeClaim: {claimName: {{ quote .Values.models.claim }}, readOnly: true}
{{- else if .Values.models.image }}
- {name: models, emptyDir: {}}
{{- else if .Values.models.volume }}
- {{ set (deepCopy .Values.models.volume) "name" "models" | toJson }}
{{- end }}
{{- if .Values.models.config }}
- name: graphferry-config
  configMap: {name: {{ print (include "graphferry.name" .) "-models" | quote }}}
{{- end }}
{{- with .Values.token.secret }}
- name: token
  secret: {secretName: {{ quote . }}, items: [{key: {{ quote $.Values.token.key }}, path: token}]}
{{- end }}
{{- with .Values.tls.secret }}
- name: tls
  secret: {secretName: {{ quote . }}}
{{- end }}
{{- with .Values.tls.clientSecret }}
- name: clients
  secret: {secretName: {{ quote . }}, items: [{key: ca.crt, path: ca.crt}]}
{{- end }}
{{- range .Values.volumes }}
- {{ toJson . }}
{{- end }}
{{- end }}
