{{/* Short enough for the suffixes that a StatefulSet's pods and revision labels add. */}}
{{- define "cardwatch.name" -}}
{{- ternary .Release.Name (printf "%s-cardwatch" .Release.Name) (contains "cardwatch" .Release.Name) | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{/* The rest take (list $ "worker"), (list $ "desk") or the like. */}}
{{- define "cardwatch.selector" -}}
app.kubernetes.io/name: cardwatch
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "cardwatch.labels" -}}
{{ include "cardwatch.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* A component's settings and secrets, over the shared ones, as YAML. */}}
{{- define "cardwatch.variables" -}}
{{- $values := (first .).Values -}}
{{- $_ := required "settings.CARDWATCH_BROKER is required" $values.settings.CARDWATCH_BROKER -}}
{{- $merged := dict -}}
{{- range $kind := list "settings" "secrets" -}}
{{- $_ := set $merged $kind (mergeOverwrite (deepCopy (get $values $kind | default dict)) (get (get $values (last $)) $kind | default dict)) -}}
{{- end -}}
{{- toYaml $merged -}}
{{- end }}

{{- define "cardwatch.env" -}}
{{- $variables := include "cardwatch.variables" . | fromYaml -}}
{{- range $name, $value := $variables.settings }}
- {name: {{ $name }}, value: {{ $value | quote }}}
{{- end }}
{{- range $name, $source := $variables.secrets }}
{{- if $source }}
- {name: {{ $name }}{{ if not (hasSuffix "_LOCATION" $name) }}_FILE{{ end }}, value: /etc/cardwatch/secrets/{{ $name }}}
{{- end }}
{{- end }}
{{- end }}

{{- define "cardwatch.secretsVolume" -}}
- name: secrets
  projected:
    defaultMode: 288  # 0440
    sources:
      {{- range $name, $source := (include "cardwatch.variables" . | fromYaml).secrets }}
      {{- if $source }}
      - secret: {name: {{ $source.name | quote }}, items: [{key: {{ $source.key | quote }}, path: {{ $name }}}]}
      {{- end }}
      {{- end }}
{{- end }}

{{- define "cardwatch.pod" -}}
{{- $values := (first .).Values -}}
automountServiceAccountToken: false
# A Service named cardwatch-* would otherwise set CARDWATCH_* variables.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "cardwatch.selector" . | nindent 8 }}
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
{{ pick (get $values (last .)) "nodeSelector" "tolerations" "affinity" | toYaml }}
{{- end }}

{{- define "cardwatch.container" -}}
{{- $root := first . -}}
name: {{ last . }}
image: "{{ required "image.repository is required" $root.Values.image.repository }}:{{ $root.Values.image.tag | default $root.Chart.AppVersion }}"
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# /healthz answers from the start, through a wait for Kafka and through a restore.
startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 60}
livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}
{{- end }}
