# For `promtool test rules`: the alerts whose timing or labels could be got wrong.
rule_files: [../../../../deploy/alerts.yaml]
tests:
  - name: a move that alternates between waiting and retrying is stuck, and a held one is not
    interval: 1m
    input_series:
      - {series: 'drover_migration_conditions{instance="a",type="Waiting"}', values: 1x8 0x12}
      - {series: 'drover_migration_conditions{instance="a",type="Retrying"}', values: 0x8 1x12}
      - {series: 'drover_migration_conditions{instance="b",type="Held"}', values: 1x20}
    promql_expr_test:
      - {eval_time: 14m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 16m
        expr: ALERTS{alertstate="firing"}
        exp_samples:
          - {labels: 'ALERTS{alertname="DroverMoveStuck",alertstate="firing",instance="a",severity="warning"}', value: 1}

  - name: one failed move alerts, and a completed one does not
    interval: 1m
    input_series:
      - {series: 'drover_migration_phases_entered_total{phase="Failed"}', values: 0x5 1x30}
      - {series: 'drover_migration_phases_entered_total{phase="Completed"}', values: 0+1x35}
    promql_expr_test:
      - {eval_time: 4m, expr: ALERTS, exp_samples: []}
      - eval_time: 7m
        expr: ALERTS
        exp_samples:
          - {labels: 'ALERTS{alertname="DroverMoveFailed",alertstate="firing",phase="Failed",severity="warning"}', value: 1}
      - {eval_time: 30m, expr: ALERTS, exp_samples: []}

  - name: a deletion alerts if it keeps failing, and not for one failure
    interval: 1m
    input_series:
      - {series: 'drover_deletion_failures_total{step="roles"}', values: 0+2x20}
      - {series: 'drover_deletion_failures_total{step="users"}', values: 0 1x20}
    promql_expr_test:
      - eval_time: 12m
        expr: ALERTS
        exp_samples:
          - {labels: 'ALERTS{alertname="DroverDeletionFailing",alertstate="firing",severity="warning",step="roles"}', value: 1}

  - name: a late cutover alerts, and one that waits for its time does not
    interval: 1m
    input_series:
      - {series: 'drover_migration_conditions{type="Scheduled"}', values: 1x20 0x5}
      - {series: 'drover_migration_conditions{type="Late"}', values: 0x20 1x5}
    promql_expr_test:
      - {eval_time: 20m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 23m
        expr: ALERTS{alertstate="firing"}
        exp_samples:
          - {labels: 'ALERTS{alertname="DroverCutoverLate",alertstate="firing",severity="warning",type="Late"}', value: 1}

  - name: a drain alerts if it waits for long, or has a namespace stuck
    interval: 1m
    input_series:
      - {series: 'drover_operation_waiting{kind="drain"}', values: 1x40}
      - {series: 'drover_operation_waiting{kind="return"}', values: 1x10 0x29}
      - {series: 'drover_operation_stuck_namespaces{kind="rebalance"}', values: 0x20 2x19}
    promql_expr_test:
      - {eval_time: 25m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 31m
        expr: ALERTS{alertstate="firing"}
        exp_samples:
          - {labels: 'ALERTS{alertname="DroverOperationWaiting",alertstate="firing",kind="drain",severity="warning"}', value: 1}
          - {labels: 'ALERTS{alertname="DroverOperationStuck",alertstate="firing",kind="rebalance",severity="warning"}', value: 1}

  - name: a failure alerts for 15 minutes, also from the next leader
    interval: 1m
    input_series:
      - {series: 'drover_operation_last_failure_timestamp_seconds{instance="a",kind="drain"}', values: 0x4 300x2 0x22}
      - {series: 'drover_operation_last_failure_timestamp_seconds{instance="b",kind="drain"}', values: 0x7 300x22}
      - {series: 'drover_snapshot_last_failure_timestamp_seconds{kind="restore"}', values: 0x4 300x25}
    promql_expr_test:
      - {eval_time: 4m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 10m
        expr: ALERTS{alertstate="firing"}
        exp_samples:
          - {labels: 'ALERTS{alertname="DroverOperationFailed",alertstate="firing",instance="b",kind="drain",severity="warning"}', value: 1}
          - {labels: 'ALERTS{alertname="DroverSnapshotFailed",alertstate="firing",kind="restore",severity="warning"}', value: 1}
      - {eval_time: 21m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}

  - name: a snapshot alerts after six hours
    interval: 1m
    input_series:
      - {series: 'drover_snapshot_oldest_unfinished_age_seconds{kind="snapshot"}', values: 21000+60x20}
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 12m
        expr: ALERTS{alertstate="firing"}
        exp_samples:
          - {labels: 'ALERTS{alertname="DroverSnapshotSlow",alertstate="firing",kind="snapshot",severity="warning"}', value: 1}

  - name: a grace period is announced an hour before its end, and alerts if nothing follows
    interval: 1m
    input_series:
      - {series: 'drover_deletion_next_due_timestamp_seconds', values: 0x4 4200x65 0x20}
      - {series: 'drover_deletion_overdue_namespaces', values: 0x74 1x16}
    promql_expr_test:
      - {eval_time: 4m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - {eval_time: 9m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 12m
        expr: ALERTS{alertstate="firing"}
        exp_samples:
          - {labels: 'ALERTS{alertname="DroverDeletionDueSoon",alertstate="firing",severity="info"}', value: 1}
      - {eval_time: 78m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 81m
        expr: ALERTS{alertstate="firing"}
        exp_samples:
          - {labels: 'ALERTS{alertname="DroverDeletionOverdue",alertstate="firing",severity="warning"}', value: 1}

  - name: calls alert if many keep failing, and not for refusals or a short outage
    interval: 1m
    input_series:
      - {series: 'drover_peer_calls_total{peer_cluster="west",method="a",outcome="unavailable"}', values: 0+5x20}
      - {series: 'drover_peer_calls_total{peer_cluster="west",method="b",outcome="ok"}', values: 0+5x20}
      - {series: 'drover_peer_calls_total{peer_cluster="east",method="a",outcome="not_found"}', values: 0+9x20}
      - {series: 'drover_peer_calls_total{peer_cluster="east",method="a",outcome="error"}', values: 0+1x20}
      - {series: 'drover_peer_calls_total{peer_cluster="north",method="a",outcome="unavailable"}', values: 0+50x2 100x17}
    promql_expr_test:
      - {eval_time: 9m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 13m
        expr: ALERTS{alertstate="firing"}
        exp_samples:
          - {labels: 'ALERTS{alertname="DroverPeerCallsFailing",alertstate="firing",peer_cluster="west",severity="warning"}', value: 1}

  - name: a peers file alerts if it stays bad
    interval: 1m
    input_series:
      - {series: 'drover_peers_file_ok{instance="a"}', values: 1 0x10}
      - {series: 'drover_peers_file_ok{instance="b"}', values: 1 0x2 1x7}
    promql_expr_test:
      - {eval_time: 5m, expr: 'ALERTS{alertstate="firing"}', exp_samples: []}
      - eval_time: 7m
        expr: ALERTS{alertstate="firing"}
        exp_samples:
          - {labels: 'ALERTS{alertname="DroverPeersFileBad",alertstate="firing",instance="a",severity="warning"}', value: 1}
