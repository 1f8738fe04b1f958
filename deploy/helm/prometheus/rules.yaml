# Alerts are by `namespace`, which is empty outside Kubernetes. deploy/checks/rules_test.yaml shows each one firing.
groups:
  - name: cardwatch-scoring
    rules:
      - alert: CardwatchWorkersAbsent
        expr: max by (namespace) (up{job="cardwatch-worker"}) == 0 or absent(up{job="cardwatch-worker"})
        for: 2m
        labels: {severity: page}
        annotations:
          summary: No worker answers, so nothing is scored.
          runbook_url: docs/runbook.md#cardwatchworkersabsent

      - alert: CardwatchPartitionsUnscored
        expr: |
          max by (namespace) (cardwatch_partitions)
            - min by (namespace) (sum by (namespace, table) (cardwatch_shards{state="active"})) > 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: Some partitions have no worker that scores them.
          runbook_url: docs/runbook.md#cardwatchpartitionsunscored

      - alert: CardwatchAlertsSlow
        expr: histogram_quantile(0.95, sum by (namespace, le) (rate(cardwatch_alert_latency_seconds_bucket[5m]))) > 5
        for: 10m
        labels: {severity: page}
        annotations:
          summary: More than 5% of fraud alerts come over 5 seconds after their commit.
          runbook_url: docs/runbook.md#cardwatchalertsslow

      - alert: CardwatchStalled
        expr: max by (namespace, topic) (cardwatch_lag_records > 0 and changes(cardwatch_next_offset[3m]) == 0)
        for: 2m
        labels: {severity: page}
        annotations:
          summary: Records wait in a partition, and none is read.
          runbook_url: docs/runbook.md#cardwatchstalled

      - alert: CardwatchNoTransactions
        expr: time() - max by (namespace) (cardwatch_last_commit_timestamp_seconds{source="transactions"}) > 600
        for: 5m
        labels: {severity: page}
        annotations:
          summary: The newest transaction that was read is over 15 minutes old.
          runbook_url: docs/runbook.md#cardwatchnotransactions

      - alert: CardwatchManyDeadLetters
        expr: |
          sum by (namespace, source) (rate(cardwatch_records_total{outcome="dead_letter"}[5m]))
            / sum by (namespace, source) (rate(cardwatch_records_total[5m])) > 0.01
        for: 10m
        labels: {severity: page}
        annotations:
          summary: More than 1% of a source's records are refused.
          runbook_url: docs/runbook.md#cardwatchmanydeadletters

      - alert: CardwatchDeadLetters
        expr: sum by (namespace, reason) (increase(cardwatch_dead_letters_total[1h])) > 0
        labels: {severity: ticket}
        annotations:
          summary: Records were refused in the last hour.
          runbook_url: docs/runbook.md#cardwatchdeadletters

      - alert: CardwatchAlertShareShifted
        expr: |
          sum by (namespace) (increase(cardwatch_alerts_total[1h])) > 50
          and
          sum by (namespace) (rate(cardwatch_alerts_total[1h]))
            / sum by (namespace) (rate(cardwatch_fraud_score_count[1h]))
          > 5 * sum by (namespace) (rate(cardwatch_alerts_total[1d] offset 1h))
            / sum by (namespace) (rate(cardwatch_fraud_score_count[1d] offset 1h))
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: The share of transactions that alert is five times that of the day before.
          runbook_url: docs/runbook.md#cardwatchalertshareshifted

      - alert: CardwatchRulesRefused
        expr: max by (namespace) (cardwatch_rules_file_refused) == 1
        for: 2m
        labels: {severity: ticket}
        annotations:
          summary: The rules file is bad. Older rules are in force, and a worker that restarts will not come up.
          runbook_url: docs/runbook.md#cardwatchrulesrefused

      - alert: CardwatchRulesDiffer
        expr: count by (namespace) (count by (namespace, version) (cardwatch_rules_info)) > 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Workers score by different rules.
          runbook_url: docs/runbook.md#cardwatchrulesdiffer

  - name: cardwatch-workers
    rules:
      - alert: CardwatchRestoreSlow
        expr: max by (namespace, instance) (cardwatch_restore_remaining_records) > 0 and on (namespace, instance) cardwatch_ready == 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: A worker has been restoring its state for 15 minutes.
          runbook_url: docs/runbook.md#cardwatchrestoreslow

      - alert: CardwatchRebalancing
        expr: max by (namespace) (increase(cardwatch_rebalances_total[15m])) > 5
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: Workers keep leaving and joining the group.
          runbook_url: docs/runbook.md#cardwatchrebalancing

      - alert: CardwatchShardsFailing
        expr: sum by (namespace, instance) (increase(cardwatch_shard_failures_total[5m])) > 0
        for: 15m
        labels: {severity: ticket}
        annotations:
          summary: A worker keeps going back to its last checkpoint.
          runbook_url: docs/runbook.md#cardwatchshardsfailing

      - alert: CardwatchRestarting
        expr: |
          max by (namespace, job) (changes(process_start_time_seconds{job=~"cardwatch-worker|cardwatch-desk"}[30m])) > 2
        labels: {severity: ticket}
        annotations:
          summary: A process has restarted three times in 30 minutes.
          runbook_url: docs/runbook.md#cardwatchrestarting

      # From the kubelet's metrics.
      - alert: CardwatchVolumeFilling
        expr: |
          kubelet_volume_stats_available_bytes{persistentvolumeclaim=~"state-.*cardwatch.*-worker-[0-9]+"}
            / kubelet_volume_stats_capacity_bytes < 0.3
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: A worker's volume is over 70% full, and RocksDB needs room to compact.
          runbook_url: docs/runbook.md#cardwatchvolumefilling

      # From postgres_exporter.
      - alert: CardwatchReplicationSlotGrowing
        expr: pg_replication_slots_pg_wal_lsn_diff{slot_name="cardwatch"} > 1024 * 1024 * 1024
        for: 10m
        labels: {severity: page}
        annotations:
          summary: Debezium's slot holds back over 1 GiB of the payments database's log.
          runbook_url: docs/runbook.md#cardwatchreplicationslotgrowing

  - name: cardwatch-desk
    rules:
      - alert: CardwatchDeskDown
        expr: max by (namespace) (cardwatch_desk_ready or on (namespace, instance) up{job="cardwatch-desk"} * 0) == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: No desk files alerts, so no case is opened and no card is blocked.
          runbook_url: docs/runbook.md#cardwatchdeskdown

      - alert: CardwatchDeskBehind
        expr: sum by (namespace) (cardwatch_desk_lag_records) > 1000
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: Over 1,000 records of the alerts topic wait for the desk.
          runbook_url: docs/runbook.md#cardwatchdeskbehind

      - alert: CardwatchWebhooksStuck
        expr: time() - min by (namespace) (cardwatch_desk_webhook_oldest_timestamp_seconds > 0) > 900
        labels: {severity: ticket}
        annotations:
          summary: A webhook has waited for 15 minutes.
          runbook_url: docs/runbook.md#cardwatchwebhooksstuck
