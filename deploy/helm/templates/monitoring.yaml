{{- $name := include "cardwatch.name" . }}
{{- $monitoring := .Values.monitoring }}
{{- $labels := include "cardwatch.labels" (list . "monitoring") | fromYaml }}
{{- if $monitoring.serviceMonitor }}
{{- range $component, $service := dict "worker" "worker-pods" "desk" "desk" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}-{{ $component }}
  labels: {{- merge dict $monitoring.labels $labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "cardwatch.selector" (list $ $service) | nindent 6 }}
  endpoints:
    - port: http
      interval: 15s
      # The rules and the dashboards know the job by this name.
      relabelings: [{action: replace, targetLabel: job, replacement: cardwatch-{{ $component }}}]
{{- end }}
{{- end }}
{{- if $monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{- merge dict $monitoring.labels $labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "prometheus/rules.yaml" | replace "docs/runbook.md" $monitoring.runbookUrl | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboards
  labels: {{- merge dict $monitoring.dashboardLabels $labels | toYaml | nindent 4 }}
data:
  {{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
  cardwatch-{{ base $path }}: {{ $.Files.Get $path | toJson }}
  {{- end }}
{{- end }}
