package metrics

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
)

func TestWhatHappensToMigrationsIsCounted(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	m := NewMigration(registry, NewPanics(registry))
	m.Entered(migration.Cutover)
	m.Paused(2*time.Second, false)
	m.StepFailed(migration.Migrating, fault.Unavailable.Errorf("acme cannot be reached"))
	m.Entered(migration.Cutover)
	m.Paused(time.Second/4, true)

	assert.Subset(t, scrapeLines(t, registry, "drover_"), []string{
		`drover_migration_phases_entered_total{phase="Cutover"} 2`,
		`drover_migration_phases_entered_total{phase="Failed"} 0`,
		`drover_migration_pause_seconds_sum{outcome="aborted"} 2`,
		`drover_migration_pause_seconds_sum{outcome="committed"} 0.25`,
		`drover_migration_errors_total{kind="unavailable",phase="Migrating"} 1`,
	})
}

func TestGaugesCoverUnfinishedMigrationsAndEndWithThem(t *testing.T) {
	status := func(phase migration.Phase, age time.Duration, conditions ...migration.Condition) migration.Status {
		return migration.Status{Conditions: conditions, Migration: migration.Migration{
			Phase: phase, Timeline: []migration.Step{{Phase: migration.Pending, At: time.Now().Add(-age)}},
			Progress: migration.Progress{BytesDone: 10, BytesTotal: 30, Backlog: 2},
		}}
	}
	statuses := []migration.Status{
		status(migration.Migrating, time.Hour, migration.Condition{Type: migration.Retrying}),
		status(migration.Migrating, time.Minute), status(migration.Completed, 9*time.Hour),
	}
	registry := prometheus.NewPedanticRegistry()
	WatchMigrations(registry, func(context.Context) []migration.Status { return statuses })

	assert.Subset(t, scrapeLines(t, registry, "drover_"), []string{
		`drover_migration_unfinished{phase="Migrating"} 2`, `drover_migration_conditions{type="Retrying"} 1`,
		`drover_migration_copied_bytes 20`, `drover_migration_size_bytes 60`, `drover_migration_backlog_writes 4`,
	})
	age, err := strconv.ParseFloat(strings.Fields(scrapeLines(t, registry, "drover_migration_oldest")[0])[1], 64)
	require.NoError(t, err)
	assert.InDelta(t, 3600, age, 600)

	statuses = nil
	for _, line := range scrapeLines(t, registry, "drover_") {
		assert.Regexp(t, " 0$", line)
	}
}
