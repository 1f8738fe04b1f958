# Each alert is quiet while all is well, and then fires. Series have one sample a minute.
rule_files: [../helm/prometheus/rules.yaml]
tests:
  - name: "one worker down is not all of them"
    interval: 1m
    input_series:
      - {series: 'up{namespace="a", instance="0", job="cardwatch-worker"}', values: 1x4 0x30}
      - {series: 'up{namespace="a", instance="1", job="cardwatch-worker"}', values: 1x19 0x15}
    alert_rule_test:
      - {alertname: CardwatchWorkersAbsent, eval_time: 19m}
      - alertname: CardwatchWorkersAbsent
        eval_time: 23m
        exp_alerts:
          - exp_labels: {namespace: a, severity: page}
            exp_annotations:
              summary: No worker answers, so nothing is scored.
              runbook_url: docs/runbook.md#cardwatchworkersabsent

  - name: "the targets vanish"
    interval: 1m
    input_series:
      - {series: 'up{namespace="a", instance="0", job="cardwatch-worker"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: CardwatchWorkersAbsent, eval_time: 9m}
      - alertname: CardwatchWorkersAbsent
        eval_time: 13m
        exp_alerts:
          - exp_labels: {job: cardwatch-worker, severity: page}
            exp_annotations:
              summary: No worker answers, so nothing is scored.
              runbook_url: docs/runbook.md#cardwatchworkersabsent

  - name: "a handover passes, a lasting gap does not"
    interval: 1m
    input_series:
      - {series: 'cardwatch_partitions{namespace="a", instance="0"}', values: 8x40}
      - {series: 'cardwatch_shards{namespace="a", instance="0", table="cards", state="active"}', values: 4 4 4 8x16 4x20}
      - {series: 'cardwatch_shards{namespace="a", instance="0", table="routes", state="active"}', values: 8x40}
    alert_rule_test:
      - {alertname: CardwatchPartitionsUnscored, eval_time: 15m}
      - alertname: CardwatchPartitionsUnscored
        eval_time: 26m
        exp_alerts:
          - exp_labels: {namespace: a, severity: page}
            exp_annotations:
              summary: Some partitions have no worker that scores them.
              runbook_url: docs/runbook.md#cardwatchpartitionsunscored

  - name: "alerts take under a second, then up to a minute"
    interval: 1m
    input_series:
      - {series: 'cardwatch_alert_latency_seconds_bucket{namespace="a", instance="0", le="1.0"}', values: 0+10x20 200x30}
      - {series: 'cardwatch_alert_latency_seconds_bucket{namespace="a", instance="0", le="60.0"}', values: 0+10x50}
      - {series: 'cardwatch_alert_latency_seconds_bucket{namespace="a", instance="0", le="+Inf"}', values: 0+10x50}
    alert_rule_test:
      - {alertname: CardwatchAlertsSlow, eval_time: 20m}
      - alertname: CardwatchAlertsSlow
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: a, severity: page}
            exp_annotations:
              summary: More than 5% of fraud alerts come over 5 seconds after their commit.
              runbook_url: docs/runbook.md#cardwatchalertsslow

  - name: "lag with progress, no lag with none, then lag with none"
    interval: 1m
    input_series:
      - {series: 'cardwatch_lag_records{namespace="a", instance="0", topic="t", partition="0"}', values: 50x40}
      - {series: 'cardwatch_next_offset{namespace="a", instance="0", topic="t", partition="0"}', values: 0+5x20 100x20}
      - {series: 'cardwatch_lag_records{namespace="a", instance="0", topic="idle", partition="0"}', values: 0x40}
      - {series: 'cardwatch_next_offset{namespace="a", instance="0", topic="idle", partition="0"}', values: 7x40}
    alert_rule_test:
      - {alertname: CardwatchStalled, eval_time: 20m}
      - alertname: CardwatchStalled
        eval_time: 27m
        exp_alerts:
          - exp_labels: {namespace: a, severity: page, topic: t}
            exp_annotations:
              summary: Records wait in a partition, and none is read.
              runbook_url: docs/runbook.md#cardwatchstalled

  - name: "commits stop after 20 minutes; a quiet blacklist is no matter"
    interval: 1m
    input_series:
      - {series: 'cardwatch_last_commit_timestamp_seconds{namespace="a", instance="0", source="transactions"}', values: 0+60x20 1200x30}
      - {series: 'cardwatch_last_commit_timestamp_seconds{namespace="a", instance="1", source="transactions"}', values: 0x50}
      - {series: 'cardwatch_last_commit_timestamp_seconds{namespace="a", instance="0", source="blacklist"}', values: 0x50}
    alert_rule_test:
      - {alertname: CardwatchNoTransactions, eval_time: 30m}
      - alertname: CardwatchNoTransactions
        eval_time: 37m
        exp_alerts:
          - exp_labels: {namespace: a, severity: page}
            exp_annotations:
              summary: The newest transaction that was read is over 15 minutes old.
              runbook_url: docs/runbook.md#cardwatchnotransactions

  - name: "one in a thousand, then one in ten"
    interval: 1m
    input_series:
      - {series: 'cardwatch_records_total{namespace="a", instance="0", source="transactions", outcome="routed"}', values: 0+1000x50}
      - {series: 'cardwatch_records_total{namespace="a", instance="0", source="transactions", outcome="dead_letter"}', values: 0+1x20 120+100x30}
    alert_rule_test:
      - {alertname: CardwatchManyDeadLetters, eval_time: 20m}
      - alertname: CardwatchManyDeadLetters
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: a, severity: page, source: transactions}
            exp_annotations:
              summary: More than 1% of a source's records are refused.
              runbook_url: docs/runbook.md#cardwatchmanydeadletters

  - name: "a single letter"
    interval: 1m
    input_series:
      - {series: 'cardwatch_dead_letters_total{namespace="a", instance="0", reason="bad_time"}', values: 0x10 1x10}
    alert_rule_test:
      - {alertname: CardwatchDeadLetters, eval_time: 10m}
      - alertname: CardwatchDeadLetters
        eval_time: 12m
        exp_alerts:
          - exp_labels: {namespace: a, severity: ticket, reason: bad_time}
            exp_annotations:
              summary: Records were refused in the last hour.
              runbook_url: docs/runbook.md#cardwatchdeadletters

  - name: "ten times the traffic, then ten times the share"
    interval: 1m
    input_series:
      - {series: 'cardwatch_fraud_score_count{namespace="a", instance="0"}', values: 0+1000x240 250000+10000x300}
      - {series: 'cardwatch_alerts_total{namespace="a", instance="0", severity="high"}', values: 0+1x240 250+10x179 2240+200x120}
    alert_rule_test:
      - {alertname: CardwatchAlertShareShifted, eval_time: 400m}
      - alertname: CardwatchAlertShareShifted
        eval_time: 470m
        exp_alerts:
          - exp_labels: {namespace: a, severity: ticket}
            exp_annotations:
              summary: The share of transactions that alert is five times that of the day before.
              runbook_url: docs/runbook.md#cardwatchalertshareshifted

  - name: "a bad file that stays"
    interval: 1m
    input_series:
      - {series: 'cardwatch_rules_file_refused{namespace="a", instance="0"}', values: 0 1 0x8 1x10}
    alert_rule_test:
      - {alertname: CardwatchRulesRefused, eval_time: 9m}
      - alertname: CardwatchRulesRefused
        eval_time: 14m
        exp_alerts:
          - exp_labels: {namespace: a, severity: ticket}
            exp_annotations:
              summary: The rules file is bad. Older rules are in force, and a worker that restarts will not come up.
              runbook_url: docs/runbook.md#cardwatchrulesrefused

  - name: "one worker misses a change"
    interval: 1m
    input_series:
      - {series: 'cardwatch_rules_info{namespace="a", instance="0", version="old"}', values: 1x40}
      - {series: 'cardwatch_rules_info{namespace="a", instance="1", version="old"}', values: 1x14 stale}
      - {series: 'cardwatch_rules_info{namespace="a", instance="1", version="new"}', values: _x15 1x25}
    alert_rule_test:
      - {alertname: CardwatchRulesDiffer, eval_time: 20m}
      - alertname: CardwatchRulesDiffer
        eval_time: 27m
        exp_alerts:
          - exp_labels: {namespace: a, severity: ticket}
            exp_annotations:
              summary: Workers score by different rules.
              runbook_url: docs/runbook.md#cardwatchrulesdiffer

  - name: "a standby that trails is no restore"
    interval: 1m
    input_series:
      - {series: 'cardwatch_restore_remaining_records{namespace="a", instance="0"}', values: 900x60}
      - {series: 'cardwatch_ready{namespace="a", instance="0"}', values: 1x20 0x40}
    alert_rule_test:
      - {alertname: CardwatchRestoreSlow, eval_time: 30m}
      - alertname: CardwatchRestoreSlow
        eval_time: 38m
        exp_alerts:
          - exp_labels: {namespace: a, severity: ticket, instance: "0"}
            exp_annotations:
              summary: A worker has been restoring its state for 15 minutes.
              runbook_url: docs/runbook.md#cardwatchrestoreslow

  - name: "a rolling update passes, a flapping worker does not"
    interval: 1m
    input_series:
      - {series: 'cardwatch_rebalances_total{namespace="a", instance="0"}', values: 0+1x8 8x40 9+1x60}
    alert_rule_test:
      - {alertname: CardwatchRebalancing, eval_time: 35m}
      - alertname: CardwatchRebalancing
        eval_time: 90m
        exp_alerts:
          - exp_labels: {namespace: a, severity: ticket}
            exp_annotations:
              summary: Workers keep leaving and joining the group.
              runbook_url: docs/runbook.md#cardwatchrebalancing

  - name: "one failure passes, a stream of them does not"
    interval: 1m
    input_series:
      - {series: 'cardwatch_shard_failures_total{namespace="a", instance="0", table="cards"}', values: 0 8x29 9+1x30}
    alert_rule_test:
      - {alertname: CardwatchShardsFailing, eval_time: 17m}
      - alertname: CardwatchShardsFailing
        eval_time: 50m
        exp_alerts:
          - exp_labels: {namespace: a, severity: ticket, instance: "0"}
            exp_annotations:
              summary: A worker keeps going back to its last checkpoint.
              runbook_url: docs/runbook.md#cardwatchshardsfailing

  - name: "one restart, then two more"
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{namespace="a", instance="0", job="cardwatch-worker"}', values: 1x5 2x5 3x5 4x5}
    alert_rule_test:
      - {alertname: CardwatchRestarting, eval_time: 10m}
      - alertname: CardwatchRestarting
        eval_time: 20m
        exp_alerts:
          - exp_labels: {namespace: a, severity: ticket, job: cardwatch-worker}
            exp_annotations:
              summary: A process has restarted three times in 30 minutes.
              runbook_url: docs/runbook.md#cardwatchrestarting

  - name: "half full, then 80%"
    interval: 1m
    input_series:
      - {series: 'kubelet_volume_stats_available_bytes{namespace="a", persistentvolumeclaim="state-cardwatch-worker-0"}', values: 50x40 20x40}
      - {series: 'kubelet_volume_stats_capacity_bytes{namespace="a", persistentvolumeclaim="state-cardwatch-worker-0"}', values: 100x80}
    alert_rule_test:
      - {alertname: CardwatchVolumeFilling, eval_time: 40m}
      - alertname: CardwatchVolumeFilling
        eval_time: 75m
        exp_alerts:
          - exp_labels: {namespace: a, severity: ticket, persistentvolumeclaim: state-cardwatch-worker-0}
            exp_annotations:
              summary: A worker's volume is over 70% full, and RocksDB needs room to compact.
              runbook_url: docs/runbook.md#cardwatchvolumefilling

  - name: "50 MB a minute"
    interval: 1m
    input_series:
      - {series: 'pg_replication_slots_pg_wal_lsn_diff{namespace="a", slot_name="cardwatch"}', values: 0+50000000x40}
    alert_rule_test:
      - {alertname: CardwatchReplicationSlotGrowing, eval_time: 25m}
      - alertname: CardwatchReplicationSlotGrowing
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: a, severity: page, slot_name: cardwatch}
            exp_annotations:
              summary: Debezium's slot holds back over 1 GiB of the payments database's log.
              runbook_url: docs/runbook.md#cardwatchreplicationslotgrowing

  - name: "up, but cut off from its database"
    interval: 1m
    input_series:
      - {series: 'up{namespace="a", instance="0", job="cardwatch-desk"}', values: 1x30}
      - {series: 'cardwatch_desk_ready{namespace="a", instance="0"}', values: 1x10 0x20}
    alert_rule_test:
      - {alertname: CardwatchDeskDown, eval_time: 10m}
      - alertname: CardwatchDeskDown
        eval_time: 18m
        exp_alerts:
          - exp_labels: {namespace: a, severity: page}
            exp_annotations:
              summary: No desk files alerts, so no case is opened and no card is blocked.
              runbook_url: docs/runbook.md#cardwatchdeskdown

  - name: "gone"
    interval: 1m
    input_series:
      - {series: 'up{namespace="a", instance="0", job="cardwatch-desk"}', values: 1x10 0x20}
      - {series: 'cardwatch_desk_ready{namespace="a", instance="0"}', values: 1x10 stale}
    alert_rule_test:
      - {alertname: CardwatchDeskDown, eval_time: 10m}
      - alertname: CardwatchDeskDown
        eval_time: 18m
        exp_alerts:
          - exp_labels: {namespace: a, severity: page}
            exp_annotations:
              summary: No desk files alerts, so no case is opened and no card is blocked.
              runbook_url: docs/runbook.md#cardwatchdeskdown

  - name: "a backlog that grows"
    interval: 1m
    input_series:
      - {series: 'cardwatch_desk_lag_records{namespace="a", instance="0", partition="0"}', values: 0+50x40}
    alert_rule_test:
      - {alertname: CardwatchDeskBehind, eval_time: 25m}
      - alertname: CardwatchDeskBehind
        eval_time: 35m
        exp_alerts:
          - exp_labels: {namespace: a, severity: ticket}
            exp_annotations:
              summary: Over 1,000 records of the alerts topic wait for the desk.
              runbook_url: docs/runbook.md#cardwatchdeskbehind

  - name: "an empty outbox, then a webhook that stays"
    interval: 1m
    input_series:
      - {series: 'cardwatch_desk_webhook_oldest_timestamp_seconds{namespace="a", instance="0"}', values: 0x29 1800x30}
    alert_rule_test:
      - {alertname: CardwatchWebhooksStuck, eval_time: 29m}
      - alertname: CardwatchWebhooksStuck
        eval_time: 47m
        exp_alerts:
          - exp_labels: {namespace: a, severity: ticket}
            exp_annotations:
              summary: A webhook has waited for 15 minutes.
              runbook_url: docs/runbook.md#cardwatchwebhooksstuck
