// Package product_test checks what an operator meets around the features:
// installing, the manual's commands, metrics, adopting and leaving, and data
// folders written by earlier versions. Each test has a fleet of its own.
package product_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

// checkout is the root of the repository.
const checkout = "../../.."

const collection = "Doc"

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(checkout, path))
	require.NoError(t, err)
	return string(content)
}

// needs skips the test unless every program is installed.
func needs(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(program + " is not installed")
		}
	}
}

// run runs a program in a folder, with env laid over this process's, and
// returns what it printed.
func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), env...)
	printed, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s %q printed:\n%s", program, args, printed)
	return string(printed)
}

func await(t *testing.T, what string, check func() error) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), what, check))
}

// customer is a namespace with one collection.
type customer struct {
	name, key string
	objects   []harness.Object
}

func newCustomer(t *testing.T, cluster *harness.Cluster, name, home string) *customer {
	t.Helper()
	key, err := cluster.CreateNamespace(t.Context(), name, home)
	require.NoError(t, err)
	require.NoError(t, cluster.Client(key).CreateCollection(t.Context(), harness.Collection(collection)))
	require.NoError(t, cluster.Settle(t.Context()))
	c := &customer{name: name, key: key}
	c.write(t, cluster.Nodes[0], 20)
	return c
}

// write adds objects, and notes them as the server has stored them.
func (c *customer) write(t *testing.T, through *harness.Node, count int) {
	t.Helper()
	owner := through.Client(c.key)
	for range count {
		n := len(c.objects)
		object := harness.Object{Collection: collection, ID: harness.ID(n), Properties: harness.Properties{"text": fmt.Sprint(c.name, " ", n)}, Vector: []float32{float32(n), 1}}
		_, err := owner.CreateObject(t.Context(), object)
		require.NoError(t, err)
		object, err = owner.Object(t.Context(), collection, "", object.ID)
		require.NoError(t, err)
		c.objects = append(c.objects, object)
	}
}

// requireServed reads every object, and finds the last one by its vector.
func (c *customer) requireServed(t *testing.T, through *harness.Node) {
	t.Helper()
	c.requireServedAt(t, through.Client(c.key))
}

func (c *customer) requireServedAt(t *testing.T, owner *harness.Client) {
	t.Helper()
	objects, err := owner.Objects(t.Context(), collection, "")
	require.NoError(t, err, "%s through %s", c.name, owner.URL)
	require.Equal(t, c.objects, objects, "%s through %s", c.name, owner.URL)
	last := objects[len(objects)-1]
	nearest, err := owner.Nearest(t.Context(), collection, "", last.Vector, 1)
	require.NoError(t, err)
	require.Equal(t, []string{last.ID}, nearest)
}

func (c *customer) requireRefused(t *testing.T, through *harness.Node) {
	t.Helper()
	_, err := through.Client(c.key).Collections(t.Context())
	require.Equal(t, http.StatusUnauthorized, harness.StatusOf(err), "%s through %s: %v", c.name, through.Name, err)
}

func (c *customer) requireNoFiles(t *testing.T, cluster *harness.Cluster) {
	t.Helper()
	await(t, "the files of "+c.name+" to leave "+cluster.Name, func() error {
		paths, err := cluster.FindPaths(c.name + ":")
		if err == nil && len(paths) > 0 {
			err = fmt.Errorf("%d are left, such as %s", len(paths), paths[0])
		}
		return err
	})
}

func (c *customer) toWest() harness.MoveRequest {
	return harness.MoveRequest{Namespace: c.name, Destination: harness.Place{Cluster: "west"}}
}

// awaitDeletion waits until a deletion is at that step, with so many nodes owing a sweep.
func awaitDeletion(t *testing.T, root *harness.Client, namespace, step string, owing int) (status payload.Deletion) {
	t.Helper()
	await(t, "the deletion of "+namespace+" to reach "+step, func() error {
		err := root.Do(t.Context(), http.MethodGet, "/v1/drover/deletions/"+namespace, nil, &status)
		if err == nil && (status.Step != step || len(status.NodesOwingSweep) != owing) {
			err = fmt.Errorf("it is %+v", status)
		}
		return err
	})
	return status
}
