{{- if .Values.desk.enabled }}
{{- $name := printf "%s-desk" (include "cardwatch.name" .) }}
{{- $desk := list . "desk" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "cardwatch.labels" $desk | nindent 4 }}
spec:
  replicas: {{ .Values.desk.replicas }}
  selector:
    matchLabels: {{- include "cardwatch.selector" $desk | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cardwatch.labels" $desk | nindent 8 }}
      annotations: {{ toJson .Values.desk.podAnnotations }}
    spec:
      {{- include "cardwatch.pod" $desk | nindent 6 }}
      containers:
        - {{ include "cardwatch.container" $desk | indent 10 | trim }}
          command: [cardwatch, desk, --host=0.0.0.0, --port=6080]
          env:
            - {name: CARDWATCH_WORKER_URL, value: "http://{{ include "cardwatch.name" . }}-worker:6066"}
            {{- include "cardwatch.env" $desk | trim | nindent 12 }}
          ports: [{name: http, containerPort: 6080}]
          resources: {{ toJson .Values.desk.resources }}
          volumeMounts:
            - {name: secrets, mountPath: /etc/cardwatch/secrets, readOnly: true}
      volumes:
        {{- include "cardwatch.secretsVolume" $desk | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "cardwatch.labels" $desk | nindent 4 }}
spec:
  selector: {{- include "cardwatch.selector" $desk | nindent 4 }}
  ports: [{name: http, port: 6080, targetPort: http}]
{{- end }}
