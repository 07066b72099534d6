// Package grace_test protects namespaces, deletes them with a grace period, and
// gets them back. A test that stops a node brings it back, and runs beside no other.
package grace_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

var fleet *harness.Fleet

// east has three nodes. west has one, and a grace period by default.
func east() *harness.Cluster { return fleet.Cluster("east") }
func west() *harness.Cluster { return fleet.Cluster("west") }
func proxy() *harness.Client { return fleet.Proxies[0].Root() }

func TestMain(m *testing.M) {
	os.Exit(harness.Main(m, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 3}, {Name: "west", Nodes: 1, Env: harness.Env{"DROVER_DELETION_GRACE": "72h"}}},
		Proxies:  1,
		Env:      harness.Env{"OBJECTS_TTL_DELETE_SCHEDULE": "@every 1s", "DROVER_KEEP_ORIGIN": "24h"},
		Prepare: func(f *harness.Fleet) (harness.Env, error) {
			vault := filepath.Join(f.Dir, "vault")
			return harness.Env{"DROVER_STORES": "vault=file://" + vault}, os.MkdirAll(vault, 0o750)
		},
	}, &fleet))
}

const docs = 20

// customer has a collection Doc, and a collection Note with an active and an inactive tenant.
type customer struct {
	name, key string
}

func newCustomer(t *testing.T, name string, home *harness.Node) customer {
	t.Helper()
	ctx := t.Context()
	key, err := home.Cluster.CreateNamespace(ctx, name, home.Name)
	require.NoError(t, err)
	owner := home.Client(key)
	await(t, "the key to work", func() error { _, err := owner.Collections(ctx); return err })
	require.NoError(t, owner.CreateCollection(ctx, harness.Collection("Doc")))
	require.NoError(t, owner.CreateCollection(ctx, harness.TenantCollection("Note")))
	require.NoError(t, owner.AddTenants(ctx, "Note", "hot", "cold"))
	var objects []harness.Object
	for n := range docs + 1 {
		for tenant, collection := range map[string]string{"": "Doc", "hot": "Note", "cold": "Note"} {
			objects = append(objects, harness.Object{Collection: collection, Tenant: tenant, ID: harness.ID(n), Properties: harness.Properties{"text": name}, Vector: []float32{float32(n), 1}})
		}
	}
	await(t, "the tenants to take objects", func() error { return owner.Batch(ctx, objects) })
	// A kill takes the last batch out of the host's vector index, unless a deletion has flushed its log.
	for _, spare := range objects[len(objects)-3:] {
		require.NoError(t, owner.DeleteObject(ctx, spare.Collection, spare.Tenant, spare.ID))
	}
	require.NoError(t, owner.SetTenants(ctx, "Note", "INACTIVE", "cold"))
	require.NoError(t, home.Cluster.Settle(ctx))
	return customer{name, key}
}

func await(t *testing.T, what string, check func() error) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), what, check))
}

// expect returns the body of an answer with that status.
func expect(t *testing.T, status int, at *harness.Client, method, path, body string) string {
	t.Helper()
	answer, err := at.Send(t.Context(), method, path, []byte(body))
	require.NoError(t, err)
	require.Equal(t, status, answer.Status, "%s %s: %s", method, path, answer.Body)
	return string(answer.Body)
}

func (c customer) path() string { return "/v1/namespaces/" + c.name }

func (c customer) delete(t *testing.T, status int, at *harness.Client, query string) string {
	t.Helper()
	return expect(t, status, at, http.MethodDelete, c.path()+query, "")
}

func (c customer) undo(t *testing.T, status int, at *harness.Client) {
	t.Helper()
	expect(t, status, at, http.MethodPost, "/v1/drover/deletions/"+c.name+"/undo", "")
}

func (c customer) patch(t *testing.T, status int, body string) string {
	t.Helper()
	return expect(t, status, proxy(), http.MethodPatch, "/v1/drover/namespaces/"+c.name+"/policy", body)
}

func (c customer) status(t *testing.T) (d payload.Deletion) {
	t.Helper()
	await(t, "the deletion's status", func() error {
		return east().Root().Do(t.Context(), http.MethodGet, "/v1/drover/deletions/"+c.name, nil, &d)
	})
	return d
}

func (c customer) dueAt(t *testing.T) time.Time {
	t.Helper()
	d := c.status(t)
	require.Equal(t, "grace", d.Step)
	require.NotNil(t, d.DueAt)
	return time.Time(*d.DueAt)
}

// awaitRemoval returns when the removal began.
func (c customer) awaitRemoval(t *testing.T) time.Time {
	t.Helper()
	var d payload.Deletion
	await(t, "the removal of "+c.name, func() error {
		if d = c.status(t); d.Receipt == nil || d.Reason != "deleted" {
			return fmt.Errorf("it is at the step %s", d.Step)
		}
		return nil
	})
	return time.Time(d.Receipt.StartedAt)
}

// requireServed asks once: an answer to an undo promises that every node serves.
func (c customer) requireServed(t *testing.T, cluster *harness.Cluster) {
	t.Helper()
	for _, node := range cluster.Live() {
		owner := node.Client(c.key)
		for tenant, collection := range map[string]string{"": "Doc", "hot": "Note"} {
			nearest, err := owner.Nearest(t.Context(), collection, tenant, []float32{1, 1}, 2*docs)
			require.NoError(t, err, "%s on %s", collection, node.Name)
			require.Len(t, nearest, docs)
		}
		tenants, err := owner.Tenants(t.Context(), "Note")
		require.NoError(t, err)
		require.Len(t, tenants, 2)
	}
}

func (c customer) requireClosed(t *testing.T, cluster *harness.Cluster) {
	t.Helper()
	for _, node := range cluster.Live() {
		expect(t, http.StatusUnauthorized, node.Client(c.key), http.MethodGet, "/v1/objects?class=Doc", "")
		expect(t, http.StatusNotFound, node.Root(), http.MethodGet, "/v1/objects?class="+c.name+":Doc", "")
	}
}

// drover runs a command line against the proxy.
func drover(t *testing.T, line string, code int, pattern string) {
	t.Helper()
	cmd, err := fleet.Command(t.Context(), proxy(), strings.Fields(line)...)
	require.NoError(t, err)
	printed, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		require.NoError(t, err)
	}
	require.Equal(t, code, cmd.ProcessState.ExitCode(), "drover %s printed:\n%s", line, printed)
	assert.Regexp(t, pattern, strings.Join(strings.Fields(string(printed)), " "))
}
