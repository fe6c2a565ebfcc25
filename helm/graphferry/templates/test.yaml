{{- $tls := .Values.tls }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation" }}
apiVersion: v1
kind: Pod
{{ include "graphferry.metadata" (dict "root" . "suffix" "-test" "component" "test" "annotations" $hook) }}
spec:
  {{- include "graphferry.pod" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: call
      {{- include "graphferry.image" . | nindent 6 }}
      command: [python, -c, {{ include "graphferry.literal" (.Files.Get "files/call_every_model.py") }}]
      env:
        - {name: GRPC_ADDRESS, value: "{{ include "graphferry.host" . }}:{{ .Values.server.grpcPort }}"}
        - {name: HTTP_ADDRESS, value: "{{ include "graphferry.host" . }}:{{ .Values.server.httpPort }}"}
        {{- with .Values.token.secret }}
        - name: TOKEN
          valueFrom:
            secretKeyRef: {name: {{ quote . }}, key: {{ quote $.Values.token.key }}}
        {{- end }}
        {{- if $tls.secret }}
        - {name: TLS_CA, value: /secrets/server/ca.crt}
        {{- end }}
        {{- if $tls.clientSecret }}
        - {name: TLS_CERT, value: /secrets/client/tls.crt}
        - {name: TLS_KEY, value: /secrets/client/tls.key}
        {{- end }}
      securityContext: {{- include "graphferry.securityContext" . | nindent 8 }}
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {cpu: 1, memory: 1Gi}
      {{- if $tls.secret }}
      volumeMounts:
        - {name: server, mountPath: /secrets/server, readOnly: true}
        {{- if $tls.clientSecret }}
        - {name: client, mountPath: /secrets/client, readOnly: true}
        {{- end }}
  volumes:
    - name: server
      secret: {secretName: {{ quote $tls.secret }}, items: [{key: ca.crt, path: ca.crt}]}
    {{- with $tls.clientSecret }}
    - name: client
      secret: {secretName: {{ quote . }}}
    {{- end }}
      {{- end }}
