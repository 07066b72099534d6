package placement_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

func TestAMoveCutsOverAtItsTimeThoughItsLeaderIsKilled(t *testing.T) {
	ctx := t.Context()
	leader, home, _ := roles(t)
	c := newCustomer(t, home, "punctual", 20)
	require.Contains(t, drover(t, 3, "move", c.name, "--to", "west", "--at", "2020-01-01 02:00 UTC").stderr, "in the past")
	err := west().Root().Do(ctx, http.MethodPost, harness.MigrationsPath, payload.MigrationRequest{
		Namespace: c.name, Destination: payload.Place{Cluster: "west"}, CutoverAt: "2099-01-01T02:00:00",
	}, nil)
	require.ErrorContains(t, err, "with its zone")

	command := []string{"move", c.name, "--to", "west", "--at", "in 15s", "--name", "agreed", "--detach"}
	at := droverJSON[payload.Migration](t, command...).CutoverAt
	require.NotNil(t, at)
	require.Equal(t, at, droverJSON[payload.Migration](t, command...).CutoverAt)
	_, err = west().Root().WaitForMigration(ctx, "agreed", "be copied", func(m harness.Migration) bool { return !m.Entered(migration.Ready).IsZero() || m.Attempts > 0 })
	require.NoError(t, err)
	require.NoError(t, leader.Kill(ctx))
	require.NoError(t, leader.Start(ctx))

	moved, err := west().Root().WaitForPhase(ctx, "agreed", migration.Completed)
	require.NoError(t, err)
	require.False(t, moved.Entered(migration.Cutover).Before(time.Time(*at)), "it cut over early: %v", moved.Timeline)
	t.Logf("the cutover began %s after its time", moved.Entered(migration.Cutover).Sub(time.Time(*at)))
	c.requireOnlyOn(t, west().Nodes[0])
	c.requireIntact(t, west().Nodes[0])
}

func TestAListIsWatchedCutOverAndCancelledByItsName(t *testing.T) {
	home := east().Nodes[0]
	first, second := newCustomer(t, home, "listed-one", 5), newCustomer(t, home, "listed-two", 5)
	file := filepath.Join(t.TempDir(), "moves.csv")
	require.NoError(t, os.WriteFile(file, []byte("listed-one,west\nlisted-two,east-2\n"), 0o600))
	elsewhere := func(code int, args ...string) string {
		r := droverAs(t, west().Root(), args...)
		require.Equal(t, code, r.code, "drover %v: %s", args, r)
		return r.stdout + r.stderr
	}

	require.Contains(t, drover(t, 0, "move", "--from-file", file, "--name", "friday", "--hold", "--detach").stdout, "drover status friday --watch")
	require.Contains(t, elsewhere(0, "status", "friday", "--watch"), "drover cutover friday\n")
	// The name of friday-listed-one begins with this too.
	require.Contains(t, elsewhere(3, "cancel", "friday-listed"), "there is no migration")
	elsewhere(0, "cancel", "friday")
	first.requireOnlyOn(t, home)
	second.requireOnlyOn(t, home)

	for range 2 {
		drover(t, 0, "move", "--from-file", file, "--name", "sunday", "--at", "in 1h", "--detach")
	}
	rows := droverJSON[payload.MigrationPage](t, "status", "sunday").Migrations
	require.Len(t, rows, 2)
	require.Equal(t, rows[0].CutoverAt, rows[1].CutoverAt)
	require.EqualValues(t, migration.Scheduled, rows[0].Conditions[0].Type)
	elsewhere(0, "cutover", "sunday")
	first.requireOnlyOn(t, west().Nodes[0])
	second.requireOnlyOn(t, east().Nodes[2])

	require.Contains(t, elsewhere(3, "cancel", "sunday"), "have ended")
	require.Contains(t, elsewhere(1, "status", "friday", "--watch"), "2 of 2 moves did not complete")
}
