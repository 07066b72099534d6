package upgrade_test

import (
	"errors"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

// console runs one build of the command line against one address.
type console struct {
	fleet   *harness.Fleet
	program harness.Binary
	at      *harness.Client
	// used has the commands that were run.
	used map[string]bool
}

// expect runs a line, and checks its exit code and a pattern in what it prints.
func (c *console) expect(t *testing.T, line string, code int, pattern string) string {
	t.Helper()
	args := strings.Fields(line)
	c.used[args[0]] = true
	cmd, err := c.fleet.CommandOf(t.Context(), c.program, c.at, args...)
	require.NoError(t, err)
	printed, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(t, err)
	}
	require.Equal(t, code, cmd.ProcessState.ExitCode(), "drover %s printed:\n%s", line, printed)
	require.Regexp(t, pattern, string(printed), "drover %s", line)
	return string(printed)
}

// newConsole starts east and west on one build, and a proxy on another, at which the console is pointed.
func newConsole(t *testing.T, servers, client harness.Binary) *console {
	t.Helper()
	fleet := harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 1, Binary: servers}, {Name: "west", Nodes: 1, Binary: servers}},
		Proxies:  1, ProxyBinary: client,
	})
	c := &console{fleet: fleet, program: client, at: fleet.Proxies[0].Root(), used: map[string]bool{}}
	awaitAnswer(t, c.at, "clusters", func(page payload.ClusterPage) bool { return len(page.UnreachableClusters) == 0 })
	return c
}

// runEveryCommand leaves acme on west: the migration "back" took it to east, and then the drain "emptying" away.
func (c *console) runEveryCommand(t *testing.T) *resident {
	t.Helper()
	east, proxy := c.fleet.Cluster("east"), c.fleet.Proxies[0]
	acme, doomed := newResident(t, east, "acme", 500), newResident(t, east, "doomed", 5)
	served := func() { acme.requireWhole(t, proxy.Client(acme.key)) }
	served()
	c.expect(t, "version", 0, `node west/west-0: Drover`)
	c.expect(t, "doctor", 0, `\w`)
	c.expect(t, "list clusters", 0, `east-0 +up,leader +2`)
	c.expect(t, "list namespaces", 0, `acme +east +east-0`)
	c.expect(t, "rebalance --cluster east", 0, `moved 0 namespaces`)

	c.expect(t, "move acme --to west --dry-run", 0, `No blockers`)
	c.expect(t, "move acme --to west --name slow --max-bytes-per-second 1KiB --detach", 0, `drover status slow`)
	c.expect(t, "rate slow 2KiB", 0, `at most 2.0 KiB/s`)
	c.expect(t, "cancel slow", 0, `acme did not leave east`)
	c.expect(t, "move acme --to west --name out --hold", 0, `drover cutover out`)
	served()
	c.expect(t, "declare-down out east-0 --yes", 3, `east-0`)
	c.expect(t, "cutover out", 0, `acme is on west/west-0`)
	served()
	awaitReceipt(t, c.at, acme.name, "east")
	c.expect(t, "move acme --to east --name kept --hold", 0, `drover cutover kept`)
	c.expect(t, "settle kept --keep origin --yes", 0, `keeps acme on west`)
	_, err := c.at.WaitForPhase(t.Context(), "kept", migration.Failed, migration.Cancelled)
	require.NoError(t, err)
	acme.requireNoFiles(t, east)
	awaitAnswer(t, c.at, "deletions/acme?cluster=east", func(d payload.Deletion) bool { return d.Step == "done" && d.Reason == "move_undone" })
	c.expect(t, "move acme --to east --name back", 0, `acme is on east/east-0`)
	served()
	awaitReceipt(t, c.at, acme.name, "west")

	c.expect(t, "delete doomed --dry-run", 0, `east/east-0`)
	c.expect(t, "delete doomed --cluster west --yes", 3, `doomed`)
	doomed.requireWhole(t, proxy.Client(doomed.key))
	c.expect(t, "delete doomed --cluster east --yes", 0, `doomed is gone\.`)
	doomed.requireNoFiles(t, east)

	c.expect(t, "drain --cluster east --to west --dry-run", 0, `The plan has 1 move`)
	c.expect(t, "drain --cluster east --to west --name emptying", 0, `moved 1 namespace`)
	c.expect(t, "drain --undo --cluster east", 0, `takes namespaces again`)
	served()
	c.expect(t, "status", 0, `emptying`)
	c.expect(t, "status out", 0, `Phase:? +Completed`)
	c.expect(t, "list migrations", 0, `slow +acme .* Cancelled`)
	c.expect(t, "list deletions", 0, `doomed +east +deleted +done`)
	c.expect(t, "list operations --output json", 0, `"name": "emptying"`)
	c.expect(t, "completion bash", 0, `__start_drover`)

	if c.program != harness.ReleasedCommandLine {
		for _, line := range []string{
			"snapshot create acme", "restore s1", "clone acme copy", "schedule acme", "accept-loss acme --yes",
			"remove-node east-0 --yes", "protect acme", "unprotect acme", "undelete acme",
			"describe acme", "can-retire east", "delete acme --grace 1h --yes", "delete acme --erase --yes", "receipt acme",
			"erase doomed --yes", "move acme --to east --keep-origin 1h", "allow acme", "move acme --to east --at +1h", "drain --cluster west --to east --exclude acme",
		} {
			c.expect(t, line, 3, `runs an older Drover`)
		}
		// The proxy heeds the cluster, and a released node would not.
		c.expect(t, "create fresh --cluster west", 0, `Created fresh on west`)
		direct := *c
		direct.at = east.Root()
		direct.expect(t, "create fresher --cluster west", 3, `runs an older Drover`)
		c.expect(t, "suspend acme", 0, `acme is suspended on west`)
		c.expect(t, "resume acme", 0, `acme is active on west`)
	}

	c.used["proxy"] = true
	_, help, _ := strings.Cut(c.expect(t, "help", 0, `Start work:`), "Start work:")
	for _, command := range regexp.MustCompile(`(?m)^  ([a-z][a-z-]+)  `).FindAllStringSubmatch(help, -1) {
		assert.True(t, c.used[command[1]], "drover %s was not run", command[1])
	}
	return acme
}

func TestTheReleasedCommandLineAndProxyWorkAgainstNewNodes(t *testing.T) {
	t.Parallel()
	c := newConsole(t, harness.Server, harness.ReleasedCommandLine)
	acme := c.runEveryCommand(t)

	c.at = c.fleet.Cluster("east").Root()
	stop := acme.keepWriting(t, c.fleet.Cluster("west").Nodes[0])
	awaitReceipt(t, c.at, acme.name, "east")
	c.expect(t, "move acme --to east", 0, `acme is on east/east-0`)
	stop()
	acme.requireWhole(t, c.fleet.Proxies[0].Client(acme.key))
	assert.Len(t, acme.acknowledged, acme.sent, "no write failed")
}

func TestTheNewCommandLineAndProxyWorkAgainstReleasedNodes(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c := newConsole(t, harness.ReleasedServer, harness.CommandLine)
	east, west, proxy := c.fleet.Cluster("east"), c.fleet.Cluster("west"), c.fleet.Proxies[0]
	acme := c.runEveryCommand(t)
	awaitReceipt(t, c.at, acme.name, "east")

	t.Run("finished work says what is true now", func(t *testing.T) {
		for line, code := range map[string]int{"status back": 0, "status back --watch": 3, "move acme --to east --name back": 3, "cancel back": 3, "list": 0} {
			assert.NotContains(t, c.expect(t, line, code, `acme is on west/west-0 now`), "is on east")
		}
		c.expect(t, "list deletions", 0, `acme +east +moved +done .*\s+NOW ON: west/west-0`)
		c.expect(t, "status emptying --watch", 3, `east is not drained now`)
	})

	t.Run("a dry run changes nothing", func(t *testing.T) {
		before := awaitAnswer(t, c.at, "migrations", func(payload.MigrationPage) bool { return true }).Migrations
		const move = `{"namespace":"acme","destination":{"cluster":"east"}`
		for _, request := range []struct {
			method, path, body string
			status             int
		}{
			{http.MethodPost, "/v1/drover/migrations?dry_run=true", move + `}`, http.StatusOK},
			{http.MethodPost, "/v1/drover/migrations", move + `,"dry_run":true,"dry_run":false}`, http.StatusOK},
			{http.MethodPost, "/v1/drover/migrations?cluster=east", move + `}`, http.StatusUnprocessableEntity},
			{http.MethodPost, "/v1/drover/drains?dryRun=1", `{"cluster":"west","destination":{"cluster":"east"}}`, http.StatusOK},
			{http.MethodPost, "/v1/drover/drains/undo?dry_run=true", `{"cluster":"east"}`, http.StatusUnprocessableEntity},
			{http.MethodPost, "/v1/objects", `{"class":"acme:Doc","dry_run":true,"id":"` + harness.ID(9999) + `"}`, http.StatusUnprocessableEntity},
			{http.MethodDelete, "/v1/schema/acme:Doc", `{"dry_run":true}`, http.StatusUnprocessableEntity},
			{http.MethodDelete, "/v1/namespaces/acme?dry_run=true", ``, http.StatusUnprocessableEntity},
			{http.MethodDelete, "/v1/namespaces/acme", `{"dry_run":true}`, http.StatusUnprocessableEntity},
			{http.MethodDelete, "/v1/namespaces/acme", `{"cluster":"east"}`, http.StatusUnprocessableEntity},
		} {
			answer, err := c.at.Send(ctx, request.method, request.path, []byte(request.body))
			require.NoError(t, err)
			require.Equal(t, request.status, answer.Status, "%v: %s", request, answer.Body)
		}
		assert.Len(t, awaitAnswer(t, c.at, "migrations", func(payload.MigrationPage) bool { return true }).Migrations, len(before))
		_, err := west.Client(acme.key).Object(ctx, residentCollection, "", harness.ID(9999))
		assert.Equal(t, http.StatusNotFound, harness.StatusOf(err))
		acme.requireWhole(t, west.Client(acme.key))
	})

	// East has only a pointer to acme, which its release would follow.
	namedClusterOnly := func(t *testing.T, at *harness.Client) {
		t.Helper()
		for _, path := range []string{"/v1/schema/acme:Doc", "/v1/users/db/acme:owner", "/v1/namespaces/acme"} {
			err := at.Do(ctx, http.MethodDelete, path+"?cluster=east", nil, nil)
			acme.requireWhole(t, west.Client(acme.key))
			assert.Equal(t, http.StatusNotFound, harness.StatusOf(err), "%s: %v", path, err)
		}
	}
	t.Run("a request that names a cluster changes no other", func(t *testing.T) {
		c.expect(t, "delete acme --cluster east --yes", 3, `acme`)
		c.expect(t, "move acme --cluster east --to east", 3, `older Drover, whose moves take no --cluster`)
		namedClusterOnly(t, c.at)
	})

	t.Run("a new node heeds the cluster for a released one", func(t *testing.T) {
		upgradeNodes(t, west.Nodes...)
		c.at = west.Root()
		namedClusterOnly(t, c.at)
		eastern, western := newResident(t, east, "twin", 3), newResident(t, west, "twin", 4)
		c.expect(t, "move twin --cluster east --to west --dry-run", 3, `(?s)From:? +east/east-0.*name_taken`)
		c.expect(t, "delete twin --yes", 3, `east`)
		c.expect(t, "delete twin --cluster east --yes", 0, `Deleted`)
		eastern.requireNoFiles(t, east)
		western.requireWhole(t, proxy.Client(western.key))
	})
}
