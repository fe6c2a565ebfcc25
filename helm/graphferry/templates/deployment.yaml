{{- $models := .Values.models }}
{{- $server := .Values.server }}
{{- $tls := .Values.tls }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $tls.secret) }}
{{- $selector := include "graphferry.selector" . | fromYaml }}
{{- $securityContext := include "graphferry.securityContext" . | fromYaml }}
{{- $resources := .Values.resources | default dict | deepCopy }}
{{- if .Values.gpu.enabled }}
  {{- $resources = merge $resources (dict "limits" (dict .Values.gpu.resource 1)) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "graphferry.metadata" (dict "root" .) }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {{ toJson .Values.rollingUpdate }}
  progressDeadlineSeconds: {{ add $server.startupSeconds 600 }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge (dict) $selector (.Values.podLabels | default dict) | toJson }}
      {{- $annotations := .Values.podAnnotations | default dict | deepCopy }}
      {{- if and $models.config (not $models.pollSeconds) }}
        {{- /* A server that never looks again learns of a change by a rollout. */}}
        {{- $_ := set $annotations "checksum/models-config" (sha256sum $models.config) }}
      {{- end }}
      {{- with $annotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      {{- include "graphferry.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $server.stopDelaySeconds $server.drainSeconds 5 }}
      {{- with .Values.gpu.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        - {{ merge (dict "labelSelector" (.labelSelector | default (dict "matchLabels" $selector))) (omit . "labelSelector") | toJson }}
        {{- end }}
      {{- end }}
      {{- if or $models.image .Values.initContainers }}
      initContainers:
        {{- with $models.image }}
        - name: copy-models
          image: {{ quote . }}
          command: [cp, -RLf, /models/., /copy]
          securityContext: {{ toJson $securityContext }}
          resources: {{ $.Values.resources | default dict | toJson }}
          volumeMounts:
            - {name: models, mountPath: /copy}
        {{- end }}
        {{- range .Values.initContainers }}
        - {{ set (deepCopy .) "securityContext" (.securityContext | default $securityContext) | toJson }}
        {{- end }}
      {{- end }}
      containers:
        - name: server
          {{- include "graphferry.image" . | nindent 10 }}
          command: [graphferry, serve]
          args:
            {{- if $models.config }}
            - /etc/graphferry/models.config
            - --model-config
            {{- else if $models.configFile }}
            - {{ include "graphferry.literal" (print "/models/" $models.configFile | clean) }}
            - --model-config
            {{- else if $models.url }}
            - {{ include "graphferry.literal" $models.url }}
            {{- else if include "graphferry.mountsModels" . }}
            - {{ include "graphferry.literal" (print "/models/" $models.path | clean) }}
            {{- else }}
            - --demo
            {{- end }}
            {{- with $models.name }}
            - {{ include "graphferry.literal" (print "--name=" .) }}
            {{- end }}
            {{- if $models.pipeline }}
            - --pipeline
            {{- end }}
            - --poll-seconds={{ $models.pollSeconds }}
            - {{ print "--host=" $server.host | toJson }}
            - --grpc-port={{ $server.grpcPort }}
            - --http-port={{ $server.httpPort }}
            - --max-connection-seconds={{ $server.maxConnectionSeconds }}
            - --drain-seconds={{ $server.drainSeconds }}
            {{- if .Values.gpu.enabled }}
            - --device=cuda
            {{- end }}
            {{- if .Values.token.secret }}
            - --token-file=/secrets/token/token
            {{- end }}
            {{- if $tls.secret }}
            - --tls-cert=/secrets/tls/tls.crt
            - --tls-key=/secrets/tls/tls.key
            {{- end }}
            {{- if $tls.clientSecret }}
            - --tls-client-ca=/secrets/clients/ca.crt
            {{- end }}
          env:
            {{- include "graphferry.env" . | trim | nindent 12 }}
          {{- with .Values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          ports:
            - {name: grpc, containerPort: {{ $server.grpcPort }}}
            - {name: http, containerPort: {{ $server.httpPort }}}
          startupProbe:
            httpGet: {path: /v2/health/ready, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div (add1 $server.startupSeconds) 2 }}
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          {{- /* Patient, since loading a new version can keep a Pod's cores busy for long. */}}
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http, scheme: {{ $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 12
          {{- with $server.stopDelaySeconds }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ . }}}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext: {{ toJson $securityContext }}
          resources: {{ toJson $resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: graphferry-cache, mountPath: /var/cache/graphferry}
            {{- if include "graphferry.mountsModels" . }}
            - {name: models, mountPath: /models, readOnly: true}
            {{- end }}
            {{- if $models.config }}
            {{- /* The whole folder, since the kubelet never updates a file that is mounted by subPath. */}}
            - {name: graphferry-config, mountPath: /etc/graphferry, readOnly: true}
            {{- end }}
            {{- if .Values.token.secret }}
            - {name: token, mountPath: /secrets/token, readOnly: true}
            {{- end }}
            {{- if $tls.secret }}
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
            {{- end }}
            {{- if $tls.clientSecret }}
            - {name: clients, mountPath: /secrets/clients, readOnly: true}
            {{- end }}
            {{- range .Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- include "graphferry.volumes" . | nindent 8 }}
