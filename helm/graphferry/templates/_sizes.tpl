{{/* A Kubernetes quantity, such as 1.5Gi, 500M or 2e9, in whole bytes. */}}
{{- define "graphferry.bytes" -}}
{{- $text := toString . }}
{{- $number := regexFind `^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?` $text }}
{{- $units := dict "n" 1e-9 "u" 1e-6 "m" 1e-3 "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "P" 1e15 "E" 1e18 }}
{{- $units = merge $units (dict "Ki" 0x1p10 "Mi" 0x1p20 "Gi" 0x1p30 "Ti" 0x1p40 "Pi" 0x1p50 "Ei" 0x1p60) }}
{{- $unit := get $units (trimPrefix $number $text) }}
{{- if not (and $number $unit) }}
  {{- fail (printf "%q is not a size such as 512Mi or 2Gi" $text) }}
{{- end }}
{{- mulf (float64 $number) $unit | ceil | int64 }}
{{- end }}

{{/*
Files in a memory-backed volume count against the Pod's limit, so the server must leave room for them. Gives JSON:
  left: the bytes that remain for the server, or "" if no volume takes any
  unbounded: the names of the volumes that may fill the whole limit, for which no room can be left
*/}}
{{- define "graphferry.memory" -}}
{{- $limit := ((.Values.resources).limits).memory | default 0 | include "graphferry.bytes" | int64 }}
{{- $held := 0 }}
{{- $unbounded := list }}
{{- range include "graphferry.volumes" . | fromYamlArray }}
  {{- if eq ((.emptyDir).medium | default "") "Memory" }}
    {{- $size := .emptyDir.sizeLimit | default 0 | include "graphferry.bytes" | int64 }}
    {{- if and $size (lt (add $held $size) $limit) }}
      {{- $held = add $held $size }}
    {{- else }}
      {{- $unbounded = append $unbounded .name }}
    {{- end }}
  {{- end }}
{{- end }}
{{- dict "left" (ternary (sub $limit $held | toString) "" (gt $held 0)) "unbounded" $unbounded | toJson }}
{{- end }}

{{/* The bytes that the cache may hold, or "" for the server's default. A Pod that passes a limit of disk is evicted. */}}
{{- define "graphferry.cacheBytes" -}}
{{- $cache := .Values.cache | default dict }}
{{- $claimed := ((((($cache.volume).ephemeral).volumeClaimTemplate).spec).resources).requests }}
{{- $volumeSize := (($cache.volume).emptyDir).sizeLimit | default ($claimed).storage }}
{{- $podDisk := merge (dict) ((.Values.resources).requests | default dict) ((.Values.resources).limits | default dict) }}
{{- $podDisk = get $podDisk "ephemeral-storage" }}
{{- if $cache.maxSize }}
  {{- include "graphferry.bytes" $cache.maxSize }}
{{- else if $volumeSize }}
  {{- div (mul 9 (include "graphferry.bytes" $volumeSize)) 10 }}
{{- else if and $podDisk (not (or $cache.claim (omit ($cache.volume | default dict) "emptyDir"))) }}
  {{- div (include "graphferry.bytes" $podDisk) 4 }}
{{- end }}
{{- end }}
