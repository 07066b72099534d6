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
