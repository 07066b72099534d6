// Package placement_test moves namespaces between the nodes of a real cluster,
// and drives the built command line.
//
// The tests share one fleet and run one after another, because a drain touches
// every namespace. Each deletes its own. The last removes a node for good.
package placement_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

var (
	fleet  *harness.Fleet
	issuer *harness.Issuer
)

func TestMain(m *testing.M) {
	os.Exit(harness.Main(m, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 3, Spares: 1}, {Name: "west", Nodes: 1}},
		Prepare: func(f *harness.Fleet) (env harness.Env, err error) {
			if issuer, err = f.StartIssuer(context.Background()); err != nil {
				return nil, err
			}
			return issuer.Env(), nil
		},
	}, &fleet))
}

func east() *harness.Cluster { return fleet.Cluster("east") }
func west() *harness.Cluster { return fleet.Cluster("west") }

// customer is a namespace with a collection Doc. Its owner signs in by OIDC,
// which spares the CPU that hashing an API key costs.
type customer struct {
	name, token string
	// objects is what Doc held at the start, as the server returned it.
	objects []harness.Object
}

func newCustomer(t *testing.T, home *harness.Node, name string, objects int) *customer {
	t.Helper()
	ctx := t.Context()
	leader, err := home.Cluster.Leader(ctx)
	require.NoError(t, err)
	createNamespace(t, leader, name, home.Name)
	require.NoError(t, leader.Root().Do(ctx, http.MethodPost, "/v1/authz/users/"+name+":owner/assign", harness.Assignment{Roles: []string{"admin"}, UserType: "oidc"}, nil))
	c := &customer{name: name}
	c.token, err = issuer.Token(name, "owner")
	require.NoError(t, err)
	require.NoError(t, c.at(leader).CreateCollection(ctx, harness.Collection("Doc")))
	require.NoError(t, home.Cluster.Settle(ctx))
	c.objects = c.fill(t, home, "Doc", "", objects)
	return c
}

// createNamespace returns the home node, and deletes the namespace when the test ends.
func createNamespace(t *testing.T, at *harness.Node, name, home string) string {
	t.Helper()
	var created struct {
		Home string `json:"home_node,omitempty"`
	}
	created.Home = home
	require.NoError(t, at.Root().Do(t.Context(), http.MethodPost, "/v1/namespaces/"+name, created, &created))
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		if err := at.Cluster.Root().DeleteNamespace(ctx, name); harness.StatusOf(err) != http.StatusNotFound {
			require.NoError(t, err)
		}
		require.NoError(t, at.Cluster.Root().WaitUntilGone(ctx, name))
	})
	return created.Home
}

func (c *customer) at(node *harness.Node) *harness.Client { return node.Client(c.token) }

// marker is in the text of each of the customer's objects, and nowhere else.
func (c *customer) marker() string { return "secret-of-" + c.name + "-end" }

func (c *customer) fill(t *testing.T, at *harness.Node, collection, tenant string, objects int) []harness.Object {
	t.Helper()
	require.NoError(t, workload.Import(t.Context(), c.at(at), workload.Seeded(1, objects, 64).Objects(collection, tenant, c.marker())))
	return c.read(t, at, collection, tenant)
}

func (c *customer) read(t *testing.T, at *harness.Node, collection, tenant string) []harness.Object {
	t.Helper()
	objects, err := c.at(at).Objects(t.Context(), collection, tenant)
	require.NoError(t, err)
	return objects
}

func (c *customer) requireIntact(t *testing.T, at *harness.Node) {
	t.Helper()
	require.NoError(t, workload.NewModel(c.objects).Check(c.read(t, at, "Doc", "")), c.name)
}

// requireOnlyOn checks the inventory, the host's own entry, and the disks.
func (c *customer) requireOnlyOn(t *testing.T, node *harness.Node) {
	t.Helper()
	require.NoError(t, east().Settle(t.Context()))
	listed := droverJSON[payload.NamespacePage](t, "list", "namespaces", "--namespace", c.name).Namespaces
	require.Len(t, listed, 1)
	require.Len(t, listed[0].Nodes, 1, "%+v", listed[0])
	require.Equal(t, node.Name, listed[0].Nodes[0].Node)
	entry, err := node.Root().Namespace(t.Context(), c.name)
	require.NoError(t, err)
	require.Equal(t, node.Name, entry.HomeNode)
	for _, other := range append(east().Live(), west().Live()...) {
		files, err := other.FindText(c.marker())
		require.NoError(t, err)
		require.Equal(t, other == node, len(files) > 0, "files of %s on %s: %v", c.name, other.Name, files)
	}
}

// result is what a run of the command line left.
type result struct {
	code           int
	stdout, stderr string
}

func (r result) String() string { return fmt.Sprintf("exit %d\n%s%s", r.code, r.stdout, r.stderr) }

func droverAs(t *testing.T, as *harness.Client, args ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), harness.Patience)
	defer cancel()
	command, err := fleet.Command(ctx, as, args...)
	require.NoError(t, err)
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); !errors.As(err, new(*exec.ExitError)) {
		require.NoError(t, err)
	}
	return result{command.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

// drover runs the command line as root against east, and requires an exit code.
func drover(t *testing.T, code int, args ...string) result {
	t.Helper()
	r := droverAs(t, east().Root(), args...)
	require.Equal(t, code, r.code, "drover %v: %s", args, r)
	t.Logf("drover %v: %s", args, r)
	return r
}

func droverJSON[T any](t *testing.T, args ...string) (document T) {
	t.Helper()
	r := droverAs(t, east().Root(), append(args, "--output", "json")...)
	require.Zero(t, r.code, "drover %v: %s", args, r)
	require.NoError(t, json.Unmarshal([]byte(r.stdout), &document), r.stdout)
	return document
}

// roles returns east's leader and two of its followers.
func roles(t *testing.T) (leader, first, second *harness.Node) {
	t.Helper()
	leader, err := east().Leader(t.Context())
	require.NoError(t, err)
	var followers []*harness.Node
	for _, node := range east().Live() {
		if node != leader {
			followers = append(followers, node)
		}
	}
	return leader, followers[0], followers[1]
}

func undoDrainsAtTheEnd(t *testing.T) {
	t.Cleanup(func() { drover(t, 0, "drain", "--undo", "--cluster", "east") })
}
