{{- define "graphferry.name" -}}
{{ .Values.fullnameOverride | default .Release.Name | replace "." "-" }}
{{- end }}

{{- define "graphferry.host" -}}
{{ include "graphferry.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "graphferry.release" -}}
app.kubernetes.io/name: {{ .Chart.Name | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The component keeps calls away from the Pod of `helm test`. */}}
{{- define "graphferry.selector" -}}
{{ include "graphferry.release" . }}
app.kubernetes.io/component: server
{{- end }}

{{/* An object's metadata. Takes root, and optionally suffix, component, labels and annotations. */}}
{{- define "graphferry.metadata" -}}
{{- $labels := include "graphferry.release" .root | fromYaml }}
{{- $_ := set $labels "app.kubernetes.io/component" (.component | default "server") }}
{{- $_ = set $labels "app.kubernetes.io/version" .root.Chart.AppVersion }}
{{- $_ = set $labels "app.kubernetes.io/managed-by" .root.Release.Service -}}
metadata:
  name: {{ print (include "graphferry.name" .root) (.suffix | default "") | quote }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{ merge $labels (.labels | default dict) | toJson }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "graphferry.image" -}}
{{- $tag := print .Chart.AppVersion (ternary "-cuda" "" .Values.gpu.enabled) -}}
image: {{ print .Values.image.repository ":" (.Values.image.tag | default $tag) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "graphferry.securityContext" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end }}

{{/* What the server's Pods and the test's have in common. */}}
{{- define "graphferry.pod" -}}
serviceAccountName: {{ .Values.serviceAccount.name | default (include "graphferry.name" .) | quote }}
automountServiceAccountToken: false
{{- /* A Service named graphferry would otherwise set GRAPHFERRY_* variables. */}}
enableServiceLinks: false
securityContext: {{ .Values.podSecurityContext | default dict | toJson }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with .Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- if or .Values.tolerations .Values.gpu.enabled }}
tolerations:
  {{- range .Values.tolerations }}
  - {{ toJson . }}
  {{- end }}
  {{- if .Values.gpu.enabled }}
  - {key: {{ quote .Values.gpu.resource }}, operator: Exists, effect: NoSchedule}
  {{- end }}
{{- end }}
{{- end }}

{{/* An argument that the kubelet leaves as it is: it would expand $(NAME). */}}
{{- define "graphferry.literal" -}}
{{ replace "$" "$$" . | toJson }}
{{- end }}

{{/* Not empty if the models come in a volume. */}}
{{- define "graphferry.mountsModels" -}}
{{ if or .Values.models.claim .Values.models.image .Values.models.volume }}yes{{ end }}
{{- end }}
