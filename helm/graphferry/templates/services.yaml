{{- define "graphferry.serviceSpec" -}}
selector: {{- include "graphferry.selector" . | nindent 2 }}
ports:
  - name: grpc
    port: {{ .Values.server.grpcPort }}
    targetPort: grpc
    appProtocol: {{ ternary "kubernetes.io/h2c" "https" (empty .Values.tls.secret) }}
  - name: http
    port: {{ .Values.server.httpPort }}
    targetPort: http
    appProtocol: {{ ternary "http" "https" (empty .Values.tls.secret) }}
{{- end -}}
apiVersion: v1
kind: Service
{{ include "graphferry.metadata" (dict "root" . "annotations" .Values.service.annotations) }}
spec:
  type: {{ .Values.service.type }}
  {{- include "graphferry.serviceSpec" . | nindent 2 }}
---
# Its name resolves to every ready Pod, so that a gRPC client can spread its calls over them.
apiVersion: v1
kind: Service
{{ include "graphferry.metadata" (dict "root" . "suffix" "-headless" "component" "headless") }}
spec:
  clusterIP: None
  {{- include "graphferry.serviceSpec" . | nindent 2 }}
