// Package describe_test checks what Drover tells of one namespace and of an emptied
// cluster, and who may ask.
package describe_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

const supportKey = "support-key"

var fleet *harness.Fleet

// Only the test of retirement uses the cluster old.
func TestMain(m *testing.M) {
	os.Exit(harness.Main(m, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 2}, {Name: "old", Nodes: 1}},
		Proxies:  1,
		Env:      harness.Env{"AUTHENTICATION_APIKEY_USERS": harness.RootUser + ",support", "AUTHENTICATION_APIKEY_ALLOWED_KEYS": harness.RootKey + "," + supportKey},
	}, &fleet))
}

func east() *harness.Cluster { return fleet.Cluster("east") }

// create makes a namespace with some objects in the collection Doc, and returns its key.
func create(t *testing.T, home *harness.Node, namespace string, objects int) string {
	t.Helper()
	key, err := home.Cluster.CreateNamespace(t.Context(), namespace, home.Name)
	require.NoError(t, err)
	require.NoError(t, home.Client(key).CreateCollection(t.Context(), harness.Collection("Doc")))
	require.NoError(t, home.Cluster.Settle(t.Context()))
	write(t, home.Client(key), "Doc", "", 0, objects)
	return key
}

func write(t *testing.T, client *harness.Client, collection, tenant string, from, to int) {
	t.Helper()
	var objects []harness.Object
	for n := from; n < to; n++ {
		objects = append(objects, harness.Object{Collection: collection, Tenant: tenant, ID: harness.ID(n), Vector: []float32{float32(n), 1}})
	}
	require.NoError(t, client.Batch(t.Context(), objects))
}

func describe(t *testing.T, namespace string) (d payload.NamespaceDescription) {
	t.Helper()
	require.NoError(t, east().Root().Do(t.Context(), http.MethodGet, "/v1/drover/namespaces/"+namespace, nil, &d))
	return d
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
	t.Logf("$ drover %s\n%s", line, all)
	return all
}

// document runs the command line at east for its JSON, whatever its exit code.
func document[T any](t *testing.T, line string) (result T) {
	t.Helper()
	_, stdout, all := run(t, east().Root(), line+" --output json")
	require.NoError(t, json.Unmarshal([]byte(stdout), &result), all)
	return result
}
