package placement_test

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/adapters/release"
	"github.com/droverdb/drover/test/harness"
)

func requireAudited(t *testing.T, cluster *harness.Cluster, fields ...string) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), "an audit line with "+strings.Join(fields, ", "), func() error {
		for _, node := range cluster.Nodes {
			for line := range strings.Lines(node.Logs()) {
				matches := strings.Contains(line, "drover_audit") && strings.Contains(line, harness.RootUser)
				for _, field := range fields {
					matches = matches && strings.Contains(line, field)
				}
				if matches {
					return nil
				}
			}
		}
		return io.EOF
	}))
}

func TestDeleteShowsWhatGoesAndDeletesOnlyWhenTold(t *testing.T) {
	c := newCustomer(t, west().Nodes[0], "leaver", 10)

	r := drover(t, 2, "delete", c.name)
	require.Contains(t, r.stdout, "1 collection")
	require.Contains(t, r.stderr, "--yes")
	require.Equal(t, []string{"Doc"}, droverJSON[payload.DeletionPreview](t, "delete", c.name, "--dry-run", "--yes").Collections)
	c.requireIntact(t, west().Nodes[0])

	// east takes the command, and has never had this namespace.
	d := droverJSON[payload.Deletion](t, "delete", c.name, "--yes")
	require.Equal(t, "done", d.Step)
	require.Equal(t, []string{"west-0"}, d.Receipt.ConfirmedNodes)
	files, err := west().FindText(c.marker())
	require.NoError(t, err)
	require.Empty(t, files)
	require.Regexp(t, `Removed: +1 collection`, drover(t, 0, "status", c.name).stdout)
	require.Regexp(t, `leaver +west +deleted +done`, drover(t, 0, "status").stdout)
	require.Contains(t, drover(t, 3, "delete", c.name, "--yes").stderr, "there is no namespace leaver")
	requireAudited(t, west(), `"event":"delete"`, `"namespace":"leaver"`, `"outcome":"accepted"`)
}

func TestDeleteTouchesOnlyTheNamespaceThatItShowed(t *testing.T) {
	here, there := newCustomer(t, east().Nodes[0], "twin", 5), newCustomer(t, west().Nodes[0], "twin", 7)
	require.Contains(t, drover(t, 0, "delete", "twin", "--cluster", "west", "--yes").stdout, "west/west-0")
	here.requireIntact(t, east().Nodes[0])
	_, err := west().Root().Namespace(t.Context(), there.name)
	require.Equal(t, http.StatusNotFound, harness.StatusOf(err))
}

func TestMistakesGetTheirOwnExitCodeAndSayWhatIsRight(t *testing.T) {
	c := newCustomer(t, east().Nodes[0], "careful", 1)
	require.Contains(t, drover(t, 3, "move", c.name, "--to", "wset").stderr, "the clusters are east, west")
	require.Contains(t, drover(t, 3, "move", c.name, "--to", "west/w9").stderr, "its nodes are west/west-0")
	require.Contains(t, drover(t, 3, "drain", "east-9").stderr, "east/east-0, east/east-1")
	require.Contains(t, drover(t, 3, "move", "nobody", "--to", "west").stderr, "nobody")
	require.Contains(t, drover(t, 3, "cutover", "nothing").stderr, "there is no migration")
	for _, args := range [][]string{{"list"}, {"status", c.name}, {"move", c.name, "--to", "west"}, {"delete", c.name, "--yes"}, {"drain", "east-0"}, {"doctor"}} {
		for _, key := range []string{c.token, "wrong", ""} {
			r := droverAs(t, east().Client(key), args...)
			require.Equal(t, 4, r.code, "%v: %s", args, r)
		}
	}
	c.requireIntact(t, east().Nodes[0])
	host := regexp.QuoteMeta(release.HostVersion)
	require.Regexp(t, `(?s)for Weaviate `+host+`.*node west/west-0: Drover .*, Weaviate `+host, drover(t, 0, "version").stdout)
}

func TestAMoveIsPlannedInterruptedSpedUpHeldAndCutOver(t *testing.T) {
	c := newCustomer(t, east().Nodes[1], "traveller", 500)
	require.Contains(t, drover(t, 0, "move", c.name, "--to", "west", "--dry-run").stdout, "No blockers")
	require.Empty(t, droverJSON[payload.MigrationPage](t, "list", "--namespace", c.name).Migrations)

	command, err := fleet.Command(t.Context(), east().Root(), "move", c.name, "--to", "west", "--hold", "--name", "trip", "--max-bytes-per-second", "1KiB")
	require.NoError(t, err)
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.HasPrefix(lines.Text(), "Migrating") {
			require.NoError(t, command.Process.Signal(os.Interrupt))
			break
		}
	}
	require.EqualError(t, command.Wait(), "exit status 130", "%s", &stderr)
	require.Contains(t, stderr.String(), "drover status trip --watch")
	require.Contains(t, stderr.String(), "drover cancel trip")

	require.Regexp(t, `Limit: +1.0 KiB/s`, drover(t, 0, "status", c.name).stdout)
	drover(t, 0, "rate", "trip", "0")
	require.Contains(t, drover(t, 0, "status", "trip", "--watch").stdout, "drover cutover trip")
	c.requireListedIn(t, "east")
	require.Contains(t, drover(t, 0, "cutover", "trip").stdout, "Verified 500 objects")

	c.requireOnlyOn(t, west().Nodes[0])
	require.Contains(t, drover(t, 3, "cancel", "trip").stderr, "move it back")
	require.Regexp(t, `trip +traveller +east/east-1 +west/west-0 +Completed`, drover(t, 0, "list").stdout)
	requireAudited(t, east(), `"event":"move"`, `"migration":"trip"`, `"outcome":"accepted"`)
	requireAudited(t, east(), `"event":"cancel"`, `"migration":"trip"`, `"outcome":"refused"`)
}

func (c *customer) requireListedIn(t *testing.T, cluster string) {
	t.Helper()
	listed := droverJSON[payload.NamespacePage](t, "list", "namespaces", "--namespace", c.name).Namespaces
	require.Len(t, listed, 1)
	require.Equal(t, cluster, listed[0].Cluster)
}

func TestAListOfMovesStartsOnlyIfEveryRowIsGood(t *testing.T) {
	first, second := newCustomer(t, east().Nodes[0], "row-one", 10), newCustomer(t, east().Nodes[0], "row-two", 10)
	file := filepath.Join(t.TempDir(), "moves.csv")
	good := "\uFEFFNamespace;Destination\r\nrow-one;west\r\n;\r\nrow-two;east-2\r\n"

	require.NoError(t, os.WriteFile(file, []byte(good+"row-three;west\r\nrow-four;wets\r\n"), 0o600))
	r := drover(t, 3, "move", "--from-file", file)
	require.Contains(t, r.stderr, "line 5 (row-three)")
	require.Contains(t, r.stderr, "line 6 (row-four)")
	require.Empty(t, droverJSON[payload.MigrationPage](t, "list", "--namespace", first.name).Migrations)

	require.NoError(t, os.WriteFile(file, []byte(good), 0o600))
	for range 2 {
		drover(t, 0, "move", "--from-file", file, "--name", "tonight")
	}
	require.Len(t, droverJSON[payload.MigrationPage](t, "list", "--namespace", first.name).Migrations, 1)
	first.requireOnlyOn(t, west().Nodes[0])
	second.requireOnlyOn(t, east().Nodes[2])
}
