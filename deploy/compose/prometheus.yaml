global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yaml]

# The rules and the dashboards know the first two jobs by name.
scrape_configs:
  - job_name: cardwatch-worker
    static_configs: [{targets: ["worker:6066"]}]
  - job_name: cardwatch-desk
    static_configs: [{targets: ["desk:6080"]}]
  - job_name: postgres
    static_configs: [{targets: ["postgres-exporter:9187"]}]
