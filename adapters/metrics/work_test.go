package metrics

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/placement"
)

func TestOperationsAreCountedByKindUntilTheyEnd(t *testing.T) {
	drain := placement.Request{Kind: placement.Drain}
	operations := []placement.Operation{
		{Request: drain, Phase: placement.Running, Planned: 2, PlannedBytes: 20, Moving: []placement.Move{{Bytes: 5}}, Stuck: make([]placement.Stuck, 4), Waiting: "a node"},
		{Request: drain, Phase: placement.Failed, Planned: 9, Stuck: make([]placement.Stuck, 1), EndedAt: time.Unix(700, 0)},
		{Request: drain, Phase: placement.Cancelled, EndedAt: time.Unix(900, 0)},
		{Request: placement.Request{Kind: "of a later version"}, Phase: placement.Running},
	}
	registry := prometheus.NewPedanticRegistry()
	WatchOperations(registry, func() []placement.Operation { return operations })

	assert.Subset(t, scrapeLines(t, registry, "drover_"), []string{
		`drover_operation_unfinished{kind="drain"} 1`, `drover_operation_unfinished{kind="rebalance"} 0`, `drover_operation_waiting{kind="drain"} 1`,
		`drover_operation_remaining_namespaces{kind="drain"} 3`, `drover_operation_remaining_bytes{kind="drain"} 25`,
		`drover_operation_stuck_namespaces{kind="drain"} 4`, `drover_operation_last_failure_timestamp_seconds{kind="drain"} 700`,
	})
	operations = nil
	for _, line := range scrapeLines(t, registry, "drover_") {
		assert.Regexp(t, " 0$", line)
	}
}

func TestOnlyTheLeaderReportsSnapshotsAndRestores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leads, registry := true, prometheus.NewPedanticRegistry()
		WatchSnapshots(registry, func() bool { return leads }, func() []snapshot.Snapshot {
			return []snapshot.Snapshot{{Info: snapshot.Info{CreatedAt: time.Now().Add(-time.Hour)}, Work: snapshot.Work{Phase: snapshot.Uploading}}}
		}, func() []snapshot.Restore {
			return []snapshot.Restore{{Work: snapshot.Work{Phase: snapshot.Failed, EndedAt: time.Unix(700, 0)}}, {Work: snapshot.Work{Phase: snapshot.Completed, EndedAt: time.Unix(900, 0)}}}
		})
		assert.Subset(t, scrapeLines(t, registry, "drover_"), []string{
			`drover_snapshot_unfinished{kind="snapshot"} 1`, `drover_snapshot_oldest_unfinished_age_seconds{kind="snapshot"} 3600`,
			`drover_snapshot_unfinished{kind="restore"} 0`, `drover_snapshot_last_failure_timestamp_seconds{kind="restore"} 700`,
		})
		leads = false
		for _, line := range scrapeLines(t, registry, "drover_") {
			assert.Regexp(t, " 0$", line)
		}
	})
}

func TestGracePeriodsAreCountedWithTheNextEndAndThoseOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		registry, now := prometheus.NewPedanticRegistry(), time.Now()
		WatchGrace(registry, func() []time.Time {
			return []time.Time{now.Add(time.Hour), now.Add(-time.Minute), time.Unix(950_000_000, 0), now.Add(-time.Hour)}
		})
		assert.ElementsMatch(t, scrapeLines(t, registry, "drover_"), []string{
			"drover_deletion_grace_namespaces 4", "drover_deletion_overdue_namespaces 1", "drover_deletion_next_due_timestamp_seconds 9.466884e+08",
		})
	})
}
