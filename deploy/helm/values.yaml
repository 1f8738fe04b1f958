image:
  repository: ""  # Required: where you pushed the image that the Dockerfile builds.
  tag: ""  # The chart's appVersion by default.
  pullPolicy: IfNotPresent
  pullSecrets: []

# Variables for workers and desk alike. docs/settings.md lists them.
settings:
  CARDWATCH_BROKER: ""  # Required.
  CARDWATCH_LOG_FORMAT: json

# Variables whose values are keys of Secrets that you create. Each is mounted as a file. A variable that ends in
# _LOCATION is set to the file's path; any other is read through <variable>_FILE. Set an entry to null to drop it.
secrets:
  CARDWATCH_API_TOKEN: {name: cardwatch, key: api-token}

# The text of a rules file: --set-file rules=rules.yaml. Workers pick up a change with no restart.
# With neither this nor rulesConfigMap, the built-in rules apply.
rules: ""
rulesConfigMap: ""  # A ConfigMap of your own, with the key rules.yaml.

worker:
  replicas: 2
  memoryMB: 1024  # Sets CARDWATCH_MEMORY_MB. The container gets a quarter more.
  cpu: 1  # A request. One worker scores on one core.
  storage:
    size: 10Gi
    className: ""
  settings: {}  # Added to, and overriding, the shared ones.
  secrets: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

desk:
  enabled: true
  replicas: 1
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 256Mi}
  settings: {}
  secrets:
    CARDWATCH_DATABASE_URL: {name: cardwatch, key: database-url}
    CARDWATCH_DESK_ANALYSTS: {name: cardwatch, key: analysts}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

monitoring:
  serviceMonitor: false  # These two need the Prometheus Operator.
  prometheusRule: false
  labels: {}  # On both, for the Operator's selectors.
  runbookUrl: docs/runbook.md  # Where your copy of the runbook can be read.
  dashboards: false  # A ConfigMap for Grafana's sidecar.
  dashboardLabels: {grafana_dashboard: "1"}
