{{- if .Values.dashboard.enabled }}
{{- $name := include "graphferry.name" . }}
{{- $scope := printf "namespace=%q, service=%q" .Release.Namespace $name }}
{{- $panels := list }}
{{- range $index, $panel := .Files.Get "files/panels.yaml" | fromYamlArray }}
  {{- $panels = append $panels (dict
    "id" (add1 $index)
    "type" "timeseries"
    "title" $panel.title
    "datasource" (dict "type" "prometheus" "uid" "${datasource}")
    "gridPos" (dict "w" 8 "h" 8 "x" (mul 8 (mod $index 3)) "y" (mul 8 (div $index 3)))
    "fieldConfig" (dict "defaults" (dict "unit" $panel.unit "min" 0))
    "targets" (list (dict "refId" "A" "expr" (replace "SCOPE" $scope $panel.query) "legendFormat" $panel.legend))
  ) }}
{{- end }}
{{- $dashboard := dict
  "uid" (sha256sum $scope | trunc 16)
  "title" (printf "graphferry: %s/%s" .Release.Namespace $name)
  "schemaVersion" 39
  "refresh" "30s"
  "time" (dict "from" "now-1h" "to" "now")
  "templating" (dict "list" (list (dict "name" "datasource" "type" "datasource" "query" "prometheus")))
  "panels" $panels
}}
apiVersion: v1
kind: ConfigMap
{{ include "graphferry.metadata" (dict "root" . "suffix" "-dashboard" "labels" .Values.dashboard.labels) }}
data:
  graphferry-{{ .Release.Namespace }}-{{ $name }}.json: {{ toJson $dashboard | toJson }}
{{- end }}
