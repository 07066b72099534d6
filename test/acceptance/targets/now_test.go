package targets_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
)

func listFile(t *testing.T, rows ...string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "moves.csv")
	require.NoError(t, os.WriteFile(file, []byte("namespace,destination\n"+strings.Join(rows, "\n")+"\n"), 0o600))
	return file
}

func TestLateCommandSaysWhereTheNamespaceIsNow(t *testing.T) {
	t.Parallel()
	const first = "move rover --to west --name t1-rover"
	create(t, east(), "rover")
	drover(t, 0, first)
	assert.Contains(t, drover(t, 0, first), "rover is on west/")
	drover(t, 0, "move rover --to east")

	for line, code := range map[string]int{
		first: 3, first + " --detach": 3, "move --name t1 --from-file " + listFile(t, "rover,west"): 3,
		"cutover t1-rover": 3, "cancel t1-rover": 3, "settle t1-rover --keep destination --yes": 3, "rate t1-rover 0": 3,
		"status t1-rover": 0, "status t1-rover --watch": 3, "status rover": 0, "list --namespace rover": 0, "cutover rover": 0,
	} {
		all := drover(t, code, line)
		assert.Contains(t, all, "rover is on east/east-0", line)
		assert.NotRegexp(t, `is on west|belongs to west|Moving`, all, line)
	}
	code, stdout, _ := run(t, proxy().Root(), first+" -o json")
	var m payload.Migration
	require.NoError(t, json.Unmarshal([]byte(stdout), &m))
	assert.Equal(t, 3, code)
	assert.Equal(t, &payload.Location{State: "present", Cluster: "east", Node: "east-0"}, m.Location)
	assert.Contains(t, stdout, `"questions"`)

	drover(t, 0, "delete rover --yes")
	assert.Contains(t, drover(t, 3, first), "rover has been deleted")
	create(t, ap(), "rover")
	assert.Contains(t, drover(t, 0, "status rover"), "rover is on ap/weaviate-0 now")
}

func TestRepeatedDrainSaysThatItWasUndone(t *testing.T) {
	const drain = "drain --cluster ap --to east --name once"
	create(t, ap(), "drained")
	assert.Contains(t, drover(t, 0, drain), "It takes no new namespace")
	assert.Contains(t, drover(t, 0, drain), "nothing was changed")
	drover(t, 0, "drain --undo --cluster ap")
	move(t, "drained", ap(), false)

	assert.Contains(t, drover(t, 3, drain), "ap is not drained now, with 1 namespace")
	assert.Contains(t, drover(t, 0, "status once"), "ap is not drained now")
	requireServed(t, ap(), "drained")
}

func TestHeldListIsHeldWholeOrRefusedWhole(t *testing.T) {
	t.Parallel()
	var rows []string
	for n := range 7 {
		create(t, ap(), fmt.Sprint("row-", n))
		rows = append(rows, fmt.Sprintf("row-%d,west", n))
	}
	for _, flag := range []string{" --dry-run", ""} {
		assert.Contains(t, drover(t, 3, "move --hold --from-file "+listFile(t, rows...)+flag), "DROVER_MAX_HELD_MIGRATIONS")
	}
	require.NotContains(t, drover(t, 0, "list"), "row-")

	six := "move --hold --name wave --from-file " + listFile(t, rows[:6]...)
	for range 2 {
		assert.Len(t, readyRows.FindAllString(drover(t, 0, six), -1), 6)
	}
	drover(t, 0, "move row-6 --to west")
}

var readyRows = regexp.MustCompile(`(?m)^wave-row-\d .* Ready `)

func TestOldMoveDoesNotClaimANewNamespaceOfItsName(t *testing.T) {
	t.Parallel()
	const command, reused = "move reborn --to west --name h1", "reborn has been deleted, and another namespace of that name is on west"
	create(t, east(), "reborn")
	drover(t, 0, command)
	drover(t, 0, "delete reborn --yes")
	create(t, west(), "reborn")
	for line, code := range map[string]int{command: 3, "status h1": 0, "cancel h1": 3} {
		all := drover(t, code, line)
		assert.Contains(t, all, reused, line)
		assert.NotRegexp(t, `reborn is on west|Completed:`, all, line)
	}

	// A namespace that never changed cluster has no incarnation.
	create(t, east(), "stayer")
	held := move(t, "stayer", west(), true)
	drover(t, 0, "cancel "+held.Name)
	assert.Contains(t, drover(t, 0, "status "+held.Name), "stayer is on east/east-0 now")
	drover(t, 0, "delete stayer --yes")
	create(t, east(), "stayer")
	assert.Contains(t, drover(t, 0, "status "+held.Name), "stayer has been deleted, and another namespace of that name is on east")
}
