package migration_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
)

func TestOnlyAnActionThatTakesEffectRecordsWhoAsked(t *testing.T) {
	cancel := func(m *migration.Migration, by string) error {
		return m.Amend(migration.Amendment{Action: migration.Cancel, By: by}, time.Now())
	}
	settle := func(m *migration.Migration, keep migration.Side, by string) error {
		return m.Amend(migration.Amendment{Action: migration.Settle, Keep: keep, By: by}, time.Now())
	}
	running := migration.Migration{Phase: migration.Migrating}
	require.NoError(t, cancel(&running, "first"))
	require.NoError(t, cancel(&running, "second"))
	assert.Equal(t, "first", running.CancelledBy)

	failed := migration.Migration{Phase: migration.Failed}
	require.NoError(t, cancel(&failed, "late"))
	assert.Empty(t, failed.CancelledBy)

	committed := migration.Migration{Phase: migration.OriginCleanup}
	require.Error(t, cancel(&committed, "late"))
	require.Error(t, settle(&committed, migration.OriginSide, "wrong"))
	assert.Empty(t, committed.CancelledBy+committed.SettledBy)
	require.NoError(t, settle(&committed, migration.DestinationSide, "first"))
	require.NoError(t, settle(&committed, migration.DestinationSide, "second"))
	assert.Equal(t, "first", committed.SettledBy)
}
