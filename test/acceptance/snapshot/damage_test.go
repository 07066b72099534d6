package snapshot_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// It runs alone, since it fails doctor.
func TestASnapshotThatWasFoundDamagedNoLongerCountsAsGood(t *testing.T) {
	east, west := shared.Cluster("east"), shared.Cluster("west")
	s := newShop(t, east.Nodes[0], "rotten")
	before := viewOf(t, s.owner)
	take := func() string {
		return finish(t, east.Root(), "snapshots", `{"namespace":"rotten","store":%q}`, vault).Name
	}
	first, second := take(), take()
	flipChunks := func() {
		chunks, err := filepath.Glob(filepath.Join(shared.Dir, vault, "namespaces", s.name, "*", "chunks", "*"))
		require.NoError(t, err)
		for _, path := range chunks {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			content[len(content)/2] ^= 1
			require.NoError(t, os.WriteFile(path, content, 0o600))
		}
	}
	flipChunks()

	printed, err := operate(t, shared, east.Root(), "snapshot", "verify", second)
	require.Error(t, err)
	require.Contains(t, printed, "is damaged")
	found := snapshotNamed(t, west.Root(), second)
	require.Equal(t, "Failed", found.Phase)
	assert.Equal(t, "Damaged", found.Conditions[0].Type)
	printed, err = operate(t, shared, west.Root(), "doctor")
	require.Error(t, err)
	assert.Contains(t, printed, "snapshot "+second+" in vault cannot be restored")
	_, err = begin(t, west.Root(), "restores", `{"from":{"snapshot":%q},"namespace":"rotten-then"}`, second)
	require.ErrorContains(t, err, "is damaged")

	flipChunks()
	printed, err = operate(t, shared, west.Root(), "snapshot", "verify", second)
	require.NoError(t, err, printed)
	assert.Equal(t, "Completed", snapshotNamed(t, east.Root(), second).Phase, "the store has been repaired")

	flipChunks()
	path, err := begin(t, west.Root(), "restores", `{"from":{"snapshot":%q},"namespace":"rotten-then"}`, first)
	require.NoError(t, err)
	assert.Contains(t, awaitWork(t, west.Root(), path, inPhase("Failed")).Error, "is damaged")
	assert.Equal(t, "Failed", snapshotNamed(t, east.Root(), first).Phase)
	now, _ := viewOfKept(t, west, take(), "rotten-now")
	assert.Equal(t, before, now)
	for _, name := range []string{first, second} {
		printed, err = operate(t, shared, west.Root(), "snapshot", "delete", name, "--yes")
		require.NoError(t, err, printed)
	}
}
