{{- $name := printf "%s-worker" (include "cardwatch.name" .) }}
{{- $worker := list . "worker" }}
{{- $hasRules := or .Values.rules .Values.rulesConfigMap }}
{{- $memory := printf "%dMi" (div (mul .Values.worker.memoryMB 5) 4) }}
{{- if and .Values.rules .Values.rulesConfigMap }}{{ fail "set rules or rulesConfigMap, not both" }}{{ end }}
{{- if hasKey (include "cardwatch.variables" $worker | fromYaml).settings "CARDWATCH_MEMORY_MB" }}
{{- fail "set worker.memoryMB in place of CARDWATCH_MEMORY_MB, so that the container's limit follows it" }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "cardwatch.labels" $worker | nindent 4 }}
spec:
  serviceName: {{ $name }}-pods
  replicas: {{ .Values.worker.replicas }}
  podManagementPolicy: Parallel
  # In a rolling update, time for a new pod to become the standby of the next one's partitions.
  minReadySeconds: 30
  selector:
    matchLabels: {{- include "cardwatch.selector" $worker | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cardwatch.labels" $worker | nindent 8 }}
      annotations: {{ toJson .Values.worker.podAnnotations }}
    spec:
      {{- include "cardwatch.pod" $worker | nindent 6 }}
      containers:
        - {{ include "cardwatch.container" $worker | indent 10 | trim }}
          # No static group membership: it would stall a pod's partitions through a restart, where a plain member
          # hands them to their standbys as it leaves.
          command:
            - faust
            - --app=app
            - --quiet
            - --datadir=/var/lib/cardwatch
            - worker
            - --web-bind=0.0.0.0
            - --web-port=6066
            - --web-host=$(POD_NAME).{{ $name }}-pods.{{ .Release.Namespace }}.svc
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: CARDWATCH_MEMORY_MB, value: {{ int .Values.worker.memoryMB | quote }}}
            {{- if $hasRules }}
            - {name: CARDWATCH_RULES, value: /etc/cardwatch/rules/rules.yaml}
            {{- end }}
            {{- include "cardwatch.env" $worker | trim | nindent 12 }}
          ports: [{name: http, containerPort: 6066}]
          resources:
            requests: {cpu: {{ .Values.worker.cpu | quote }}, memory: {{ $memory }}}
            limits: {memory: {{ $memory }}}
          volumeMounts:
            - {name: state, mountPath: /var/lib/cardwatch}
            - {name: secrets, mountPath: /etc/cardwatch/secrets, readOnly: true}
            {{- if $hasRules }}
            # The whole volume: a subPath would never be updated.
            - {name: rules, mountPath: /etc/cardwatch/rules, readOnly: true}
            {{- end }}
      volumes:
        {{- include "cardwatch.secretsVolume" $worker | nindent 8 }}
        {{- if $hasRules }}
        - name: rules
          configMap: {name: {{ .Values.rulesConfigMap | default (printf "%s-rules" $name) | quote }}}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.worker.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ .Values.worker.storage.size }}}
---
# For callers: any ready worker answers for any card.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "cardwatch.labels" $worker | nindent 4 }}
spec:
  selector: {{- include "cardwatch.selector" $worker | nindent 4 }}
  ports: [{name: http, port: 6066, targetPort: http}]
---
# For workers and Prometheus. A pod that restores one partition is unready, and still owns its others.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-pods
  labels: {{- include "cardwatch.labels" (list . "worker-pods") | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "cardwatch.selector" $worker | nindent 4 }}
  ports: [{name: http, port: 6066, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "cardwatch.labels" $worker | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "cardwatch.selector" $worker | nindent 6 }}
{{- if .Values.rules }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-rules
  labels: {{- include "cardwatch.labels" $worker | nindent 4 }}
data: {{- dict "rules.yaml" .Values.rules | toYaml | nindent 2 }}
{{- end }}
