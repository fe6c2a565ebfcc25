{{- /* Mistakes that involve several values. The schema's messages for these would not name the cause. */}}
{{- $models := .Values.models }}
{{- $sources := list }}
{{- range list "url" "claim" "image" "volume" }}
  {{- if get $models . }}{{ $sources = append $sources (print "models." .) }}{{ end }}
{{- end }}
{{- if gt (len $sources) 1 }}
  {{- fail (print "models come from one place, but these are set: " (join ", " $sources)) }}
{{- end }}
{{- if and $models.path (not (include "graphferry.mountsModels" .)) }}
  {{- fail "models.path needs models.claim, models.image or models.volume" }}
{{- end }}
{{- if and $models.config $models.configFile }}
  {{- fail "set models.config or models.configFile, but not both" }}
{{- end }}
{{- if and $models.configFile (not (include "graphferry.mountsModels" .)) }}
  {{- fail "models.configFile needs models.claim, models.image or models.volume" }}
{{- end }}
{{- range list "url" "path" "name" }}
  {{- if and (or $models.config $models.configFile) (get $models .) }}
    {{- fail (print "a models.config gives each model's name and base_path, so models." . " must be empty") }}
  {{- end }}
{{- end }}
{{- if and (.Values.cache).claim (.Values.cache).volume }}
  {{- fail "set cache.claim or cache.volume, but not both" }}
{{- end }}
{{- if and $models.claim (eq $models.claim ((.Values.cache).claim | default "")) }}
  {{- fail "cache.claim must differ from models.claim, which is mounted read-only" }}
{{- end }}
{{- if eq (int .Values.server.grpcPort) (int .Values.server.httpPort) }}
  {{- fail "server.grpcPort and server.httpPort must differ" }}
{{- end }}
{{- if and .Values.tls.clientSecret (not .Values.tls.secret) }}
  {{- fail "tls.clientSecret needs tls.secret" }}
{{- end }}
{{- if and .Values.serviceAccount.name .Values.serviceAccount.annotations }}
  {{- fail "serviceAccount.annotations are for the chart's own account, so serviceAccount.name must be empty" }}
{{- end }}
{{- if and .Values.route.enabled (not .Values.route.parentRefs) }}
  {{- fail "route.parentRefs must name a Gateway" }}
{{- end }}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) }}
  {{- fail "ingress.host must be set" }}
{{- end }}
{{- with .Values.autoscaling }}
  {{- if and .enabled (not (or .cpuPercent .queueMilliseconds)) }}
    {{- fail "autoscaling needs cpuPercent or queueMilliseconds" }}
  {{- end }}
  {{- if and .enabled .cpuPercent (not (or (($.Values.resources).requests).cpu (($.Values.resources).limits).cpu)) }}
    {{- fail "autoscaling.cpuPercent needs resources.requests.cpu" }}
  {{- end }}
{{- end }}
