{{- with .Values.autoscaling }}
{{- if .enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
{{ include "graphferry.metadata" (dict "root" $) }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "graphferry.name" $ | quote }}}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics:
    {{- with .cpuPercent }}
    {{- /* Of the server alone, since an injected sidecar would dilute it. */}}
    - type: ContainerResource
      containerResource:
        name: cpu
        container: server
        target: {type: Utilization, averageUtilization: {{ int . }}}
    {{- end }}
    {{- with .queueMilliseconds }}
    - type: Pods
      pods:
        metric: {name: graphferry_mean_queue_seconds}
        target: {type: AverageValue, averageValue: {{ int . }}m}
    {{- end }}
{{- end }}
{{- end }}
