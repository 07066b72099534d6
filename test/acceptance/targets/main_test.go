// Package targets_test checks that a request reaches only what it names, and that
// an answer says what is true now.
package targets_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/test/harness"
)

var (
	fleet  *harness.Fleet
	issuer *harness.Issuer
)

// Tests that stop or drain something do not run in parallel, and put it back.
func TestMain(m *testing.M) {
	os.Exit(harness.Main(m, harness.Spec{
		Clusters: []harness.ClusterSpec{
			{Name: "east", Nodes: 1},
			{Name: "west", Nodes: 1, NodeNames: []string{"weaviate-0"}},
			{Name: "ap", Nodes: 1, NodeNames: []string{"weaviate-0"}, Env: harness.Env{"DROVER_MAX_HELD_MIGRATIONS": "6"}},
		},
		Proxies: 1,
		Env:     harness.Env{"EXPERIMENTAL_REST_SEARCH_ENABLED": "true"},
		Prepare: func(f *harness.Fleet) (env harness.Env, err error) {
			if issuer, err = f.StartIssuer(context.Background()); err != nil {
				return nil, err
			}
			return issuer.Env().With(harness.Env{"ENABLE_MODULES": "backup-filesystem", "BACKUP_FILESYSTEM_PATH": f.Dir + "/backups"}), nil
		},
	}, &fleet))
}

func east() *harness.Cluster { return fleet.Cluster("east") }
func west() *harness.Cluster { return fleet.Cluster("west") }
func ap() *harness.Cluster   { return fleet.Cluster("ap") }
func proxy() *harness.Proxy  { return fleet.Proxies[0] }

// create makes a namespace with the collection Doc, whose one object has the cluster's name.
func create(t *testing.T, cluster *harness.Cluster, namespace string) {
	t.Helper()
	ctx, root := t.Context(), cluster.Root()
	require.NoError(t, root.Do(ctx, http.MethodPost, "/v1/namespaces/"+namespace, struct{}{}, nil))
	owner := oidcOwner(t, cluster, namespace)
	require.NoError(t, cluster.Client(owner).CreateCollection(ctx, harness.Collection("Doc")))
	_, err := cluster.Client(owner).CreateObject(ctx, harness.Object{
		Collection: "Doc", ID: harness.ID(0), Vector: []float32{1, 0}, Properties: harness.Properties{"text": cluster.Name},
	})
	require.NoError(t, err)
}

func oidcOwner(t *testing.T, cluster *harness.Cluster, namespace string) string {
	t.Helper()
	require.NoError(t, cluster.Root().Do(t.Context(), http.MethodPost, "/v1/authz/users/"+namespace+":alice/assign",
		harness.Assignment{Roles: []string{"admin"}, UserType: "oidc"}, nil))
	token, err := issuer.Token(namespace, "alice")
	require.NoError(t, err)
	return token
}

// requireServed checks that the cluster itself has the namespace, active and with its object.
func requireServed(t *testing.T, cluster *harness.Cluster, namespace string) {
	t.Helper()
	entry, err := cluster.Root().Namespace(t.Context(), namespace)
	require.NoError(t, err)
	require.Equal(t, "active", entry.State)
	_, err = cluster.Root().Object(t.Context(), namespace+":Doc", "", harness.ID(0))
	require.NoError(t, err)
}

func requireAbsent(t *testing.T, namespace string, clusters ...*harness.Cluster) {
	t.Helper()
	for _, cluster := range clusters {
		_, err := cluster.Root().Namespace(t.Context(), namespace)
		require.Equal(t, http.StatusNotFound, harness.StatusOf(err), "%s on %s", namespace, cluster.Name)
	}
}

func move(t *testing.T, namespace string, to *harness.Cluster, hold bool) harness.Migration {
	t.Helper()
	m, err := east().Root().MoveAndWait(t.Context(), harness.MoveRequest{Namespace: namespace, Destination: harness.Place{Cluster: to.Name}, Hold: hold})
	require.NoError(t, err)
	return m
}

// send takes "METHOD path", and returns the body of an answer that has the wanted status.
func send(t *testing.T, client *harness.Client, want int, line, body string) string {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	answer, err := client.Send(t.Context(), method, path, []byte(body))
	require.NoError(t, err)
	assert.Equal(t, want, answer.Status, "%s %s at %s: %s", line, body, client.URL, answer.Body)
	return string(answer.Body)
}

// run runs the command line, and returns its exit code, its standard output, and all that it printed.
func run(t *testing.T, as *harness.Client, line string) (code int, stdout, all string) {
	t.Helper()
	command, err := fleet.Command(t.Context(), as, strings.Fields(line)...)
	require.NoError(t, err)
	var out, errs bytes.Buffer
	command.Stdout, command.Stderr = &out, &errs
	if err := command.Run(); err != nil {
		exit, exited := errors.AsType[*exec.ExitError](err)
		require.True(t, exited, err)
		code = exit.ExitCode()
	}
	return code, out.String(), out.String() + errs.String()
}

// drover runs the command line at east, and returns all that it printed.
func drover(t *testing.T, want int, line string) string {
	t.Helper()
	code, _, all := run(t, east().Root(), line)
	require.Equal(t, want, code, "drover %s: %s", line, all)
	return all
}
