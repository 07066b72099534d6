package snapshot_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

func TestTheManualsCommandsWork(t *testing.T) {
	t.Parallel()
	east, west := shared.Cluster("east"), shared.Cluster("west")
	page, err := os.ReadFile(filepath.FromSlash("../../../docs/snapshots.md"))
	require.NoError(t, err)
	// drover runs a line of the manual, on this test's own names.
	drover := func(line string) (string, error) {
		cmd, err := shared.Command(t.Context(), east.Root(), strings.Fields(strings.NewReplacer("acme", "manual", "main", vault).Replace(line))[1:]...)
		require.NoError(t, err)
		printed, err := cmd.CombinedOutput()
		return string(printed), err
	}
	fromManual := func(line, want string) {
		t.Helper()
		require.Contains(t, string(page), "\n"+line+"\n")
		printed, err := drover(line)
		require.NoError(t, err, printed)
		assert.Contains(t, printed, want)
	}
	s := newShop(t, east.Nodes[0], "manual")
	before := viewOf(t, east.Client(s.key))

	fromManual("drover snapshot create acme --store main --name acme-friday --keep-for 168h", "Completed: snapshot manual-friday has manual")
	fromManual("drover list snapshots --namespace acme", "manual-friday  manual")
	fromManual("drover snapshot verify acme-friday", "Verified: all")
	printed, err := drover("drover restore acme-friday")
	require.Error(t, err)
	assert.Contains(t, printed, "a restore never overwrites (name_taken)")

	fromManual("drover clone acme acme-test", "Completed: manual-test is on east/east-0 now")
	remove(t, east, "manual-test")
	fromManual("drover restore acme-friday --as acme-test --to west", "Completed: manual-test is on west/west-0 now")
	fromManual("drover move acme --to west --keep-origin 24h", "The origin's copy stays for 24h")

	remove(t, west, "manual")
	fromManual("drover restore acme-friday --dry-run", "No blockers.")
	_, err = east.Client(s.key).Collections(t.Context())
	require.Equal(t, 401, harness.StatusOf(err))
	fromManual("drover restore acme-friday", "Completed: manual is on ")
	assert.Equal(t, before, viewOf(t, east.Client(s.key)))
}
