{{/* The server's variables. An older image ignores a variable that it does not know, but refuses such a flag. */}}
{{- define "graphferry.env" -}}
{{- $own := dict "TMPDIR" (dict "value" "/tmp") "GRAPHFERRY_CACHE_DIR" (dict "value" "/var/cache/graphferry") }}

{{- /* The kubelet also knows a limit that a LimitRange or an autoscaler sets. With none, it gives the node's memory. */}}
{{- $memory := dict "valueFrom" (dict "resourceFieldRef" (dict "resource" "limits.memory" "divisor" "1")) }}
{{- with (include "graphferry.memory" . | fromJson).left }}
  {{- $memory = dict "value" . }}
{{- end }}
{{- $_ := set $own "GRAPHFERRY_MEMORY_BYTES" $memory }}

{{- with include "graphferry.cacheBytes" . }}
  {{- $_ := set $own "GRAPHFERRY_CACHE_BYTES" (dict "value" .) }}
{{- end }}
{{- range $key, $name := dict "workers" "WORKERS" "inProcess" "IN_PROCESS" "runSeconds" "RUN_SECONDS" }}
  {{- with get $.Values.server $key }}
    {{- $_ := set $own (print "GRAPHFERRY_" $name) (dict "value" (toString .)) }}
  {{- end }}
{{- end }}
{{- if eq (toString .Values.server.tuning) "false" }}
  {{- $_ := set $own "GRAPHFERRY_TUNING" (dict "value" "false") }}
{{- end }}
{{- with .Values.server.maxSequences }}
  {{- $_ := set $own "GRAPHFERRY_MAX_SEQUENCES" (dict "value" (int64 . | toString)) }}
{{- end }}
{{- with .Values.server.maxStateSize }}
  {{- $_ := set $own "GRAPHFERRY_MAX_STATE_BYTES" (dict "value" (include "graphferry.bytes" .)) }}
{{- end }}
{{- with .Values.gpu.memory }}
  {{- $_ := set $own "GRAPHFERRY_GPU_MEMORY_BYTES" (dict "value" (include "graphferry.bytes" .)) }}
{{- end }}

{{- /* The user's replace ours, since server-side apply refuses a name that comes twice. */}}
{{- range .Values.env }}
  {{- $_ := unset $own (toString .name) }}
{{- end }}
{{- range $name, $source := $own }}
- {{ set $source "name" $name | toJson }}
{{- end }}
{{- range .Values.env }}
- {{ toJson . }}
{{- end }}
{{- end }}
