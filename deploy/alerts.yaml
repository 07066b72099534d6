# Prometheus alert rules for Drover. docs/metrics.md lists them.
groups:
  - name: drover-moves
    rules:
      - alert: DroverSwitchNotFinished
        expr: drover_migration_unfinished{phase="DestinationFinalize"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A move has committed and its destination has not finished opening, so the namespace may be unavailable.
          action: Run drover status, and see docs/stuck.md.
      - alert: DroverMoveStuck
        expr: max without (type) (drover_migration_conditions{type=~"Waiting|Retrying|Undoing"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A move has been waiting, retrying or undoing for 15 minutes.
          action: Run drover status, and see docs/stuck.md.
      - alert: DroverOriginKept
        expr: drover_migration_conditions{type="OriginKept"} > 0
        labels: {severity: warning}
        annotations:
          summary: The origin's copy of a moved namespace may have writes that the destination lacks, and is kept.
          action: See OriginKept in docs/stuck.md.
      - alert: DroverMoveFailed
        expr: increase(drover_migration_phases_entered_total{phase="Failed"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A move has failed. The origin still serves the namespace.
          action: Run drover list for the reason.
      - alert: DroverCutoversAborted
        expr: increase(drover_migration_pause_seconds_count{outcome="aborted"}[10m]) > 5
        labels: {severity: warning}
        annotations:
          summary: Cutovers keep being aborted, and each one pauses a namespace.
          action: Run drover status. Cancel the move, or raise DROVER_PAUSE_BUDGET.
      - alert: DroverCutoverLate
        expr: drover_migration_conditions{type="Late"} > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A move has missed the time of its cutover, and will cut over as soon as it can.
          action: Run drover status. Cancel the move if it must not cut over later.
      - alert: DroverMoveHeldLong
        expr: drover_migration_conditions{type="Held"} > 0
        for: 24h
        labels: {severity: info}
        annotations:
          summary: A move has been held for a day, and its log of writes grows on the origin's disk.
          action: Run drover cutover or drover cancel.

  - name: drover-operations
    rules:
      - alert: DroverOperationWaiting
        expr: drover_operation_waiting > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} has been waiting for 30 minutes."
          action: Run drover status for what it waits for.
      - alert: DroverOperationStuck
        expr: drover_operation_stuck_namespaces > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} goes on, and has namespaces that it cannot move."
          action: Run drover status for their names and the reasons.
      - alert: DroverOperationFailed
        expr: time() - drover_operation_last_failure_timestamp_seconds < 900 and drover_operation_last_failure_timestamp_seconds > 0
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} has failed. What it has not moved still serves."
          action: Run drover list operations, remove the cause, and run the command again.

  - name: drover-clients
    rules:
      - alert: DroverRequestsRefused
        expr: increase(drover_gate_refused_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Clients got 503 because held requests passed their bound on {{ $labels.bound }}."
          action: Run drover status and drover doctor.
      - alert: DroverForwardingFails
        expr: sum without (protocol, result) (rate(drover_gate_forwarded_total{result="unreachable"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Requests cannot be forwarded to the cluster that owns their namespace.
          action: Run drover doctor.

  - name: drover-deletions
    rules:
      - alert: DroverDeletionFailing
        expr: increase(drover_deletion_failures_total[2m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The step {{ $labels.step }} of a deletion keeps failing."
          action: Run drover list deletions for the error.
      - alert: DroverDeletionOverdue
        expr: drover_deletion_overdue_namespaces > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A grace period has ended, and the deletion has not begun.
          action: Run drover list deletions and drover doctor.
      - alert: DroverDeletionDueSoon
        expr: drover_deletion_next_due_timestamp_seconds - time() < 3600 and drover_deletion_next_due_timestamp_seconds > 0
        labels: {severity: info}
        annotations:
          summary: A grace period ends within an hour, and the deletion cannot be undone after that.
          action: Run drover list deletions, and drover undelete if one was a mistake.
      - alert: DroverSweepOwed
        expr: drover_deletion_sweeps_owed > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: This node has not confirmed that a deleted namespace's files are gone.
          action: Run drover list deletions.

  - name: drover-snapshots
    rules:
      - alert: DroverDiskLost
        expr: drover_disk_lost_namespaces > 0
        labels: {severity: critical}
        annotations:
          summary: A node has come back with an empty disk, and serves its namespaces without their data.
          action: Run drover doctor, and restore or accept each namespace that it names.
      - alert: DroverSnapshotOverdue
        expr: drover_snapshot_overdue_namespaces > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A namespace's latest good snapshot is older than two intervals of its schedule.
          action: Run drover doctor for the namespace and the cause.
      - alert: DroverSnapshotFailed
        expr: time() - drover_snapshot_last_failure_timestamp_seconds < 900 and drover_snapshot_last_failure_timestamp_seconds > 0
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} has failed."
          action: Run drover list snapshots or drover list restores for the reason.
      - alert: DroverSnapshotSlow
        expr: drover_snapshot_oldest_unfinished_age_seconds > 6 * 3600
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} has not ended after 6 hours."
          action: Run drover list snapshots or drover list restores for what it waits for.

  - name: drover-peers
    rules:
      - alert: DroverPeerCallsFailing
        expr: >-
          sum without (method, outcome) (rate(drover_peer_calls_total{outcome=~"unavailable|error"}[5m]))
          / sum without (method, outcome) (rate(drover_peer_calls_total[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than a quarter of the calls to cluster {{ $labels.peer_cluster }} fail."
          action: Run drover doctor. If that cluster is gone for good, take it out of the list of peers.
      - alert: DroverPeersFileBad
        expr: drover_peers_file_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The peers file cannot be used, so the last good list stays. A restart would fail.
          action: Run drover doctor for the line and the cause.
      - alert: DroverPeersRefused
        expr: increase(drover_peer_refused_total{reason=~"secret|protocol"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The peer listener keeps refusing callers for their {{ $labels.reason }}."
          action: Run drover doctor. If the fleet is healthy, a stranger can reach the peer port.
      - alert: DroverPanicked
        expr: increase(drover_panics_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: Drover contained a panic, which is a bug.
          action: Report the stack that is in the log.
