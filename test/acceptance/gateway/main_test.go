// Package gateway_test checks that clients do not notice a move: at the gate,
// through the front proxy, and at a former origin.
package gateway_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

// North's bounds on holds are small enough to reach.
const (
	northHeldRequests = 40
	northHeldBytes    = 64 << 10
)

var (
	fleet  *harness.Fleet
	issuer *harness.Issuer
)

func TestMain(m *testing.M) {
	os.Exit(harness.Main(m, harness.Spec{
		Clusters: []harness.ClusterSpec{
			{Name: "east", Nodes: 3},
			{Name: "west", Nodes: 1},
			// A long budget lets a test keep north's fence standing.
			{Name: "north", Nodes: 1, Metrics: true, Env: harness.Env{
				"DROVER_PAUSE_BUDGET": "25s", "DROVER_HOLD_TIMEOUT": "28s", "OBJECTS_TTL_DELETE_SCHEDULE": "@every 1s",
				"DROVER_HOLD_MAX_REQUESTS": fmt.Sprint(northHeldRequests), "DROVER_HOLD_MAX_BYTES": fmt.Sprint(northHeldBytes),
			}},
		},
		Proxies: 2,
		Links:   true,
		// Only north expires objects while the tests run.
		Env:     harness.Env{"MCP_SERVER_ENABLED": "true", "MCP_SERVER_WRITE_ACCESS_ENABLED": "true", "OBJECTS_TTL_DELETE_SCHEDULE": "@every 24h"},
		Prepare: prepare,
	}, &fleet))
}

func prepare(f *harness.Fleet) (env harness.Env, err error) {
	if issuer, err = f.StartIssuer(context.Background()); err != nil {
		return nil, err
	}
	return issuer.Env().With(harness.Env{"ENABLE_MODULES": "backup-filesystem", "BACKUP_FILESYSTEM_PATH": f.Dir + "/backups"}), nil
}

func east() *harness.Cluster  { return fleet.Cluster("east") }
func west() *harness.Cluster  { return fleet.Cluster("west") }
func north() *harness.Cluster { return fleet.Cluster("north") }
func proxy() *harness.Proxy   { return fleet.Proxies[0] }

// found creates a namespace with the collection Doc and object 0 in it, and
// returns its owner's key. Its home is the node that Cluster.Client uses.
func found(t *testing.T, cluster *harness.Cluster, namespace string) string {
	t.Helper()
	key, err := cluster.CreateNamespace(t.Context(), namespace, cluster.Nodes[0].Name)
	require.NoError(t, err)
	require.NoError(t, cluster.Client(key).CreateCollection(t.Context(), harness.Collection("Doc")))
	require.NoError(t, cluster.Settle(t.Context()))
	_, err = cluster.Client(key).CreateObject(t.Context(), doc("Doc", 0, namespace+" in "+cluster.Name))
	require.NoError(t, err)
	return key
}

func doc(collection string, n int, text string) harness.Object {
	return harness.Object{Collection: collection, ID: harness.ID(n), Vector: []float32{1, float32(n % 997)}, Properties: harness.Properties{"text": text}}
}

// oidcUser makes an OIDC user an administrator of its namespace, and returns its token.
func oidcUser(t *testing.T, cluster *harness.Cluster, namespace string) string {
	t.Helper()
	require.NoError(t, cluster.Root().Do(t.Context(), http.MethodPost, "/v1/authz/users/"+namespace+":alice/assign",
		harness.Assignment{Roles: []string{"admin"}, UserType: "oidc"}, nil))
	require.NoError(t, cluster.Settle(t.Context()))
	return oidcToken(t, namespace)
}

func oidcToken(t *testing.T, namespace string) string {
	t.Helper()
	token, err := issuer.Token(namespace, "alice")
	require.NoError(t, err)
	return token
}

// move takes a namespace to the first node of a cluster.
func move(t *testing.T, namespace string, to *harness.Cluster) harness.Migration {
	t.Helper()
	done, err := to.Root().MoveAndWait(t.Context(), harness.MoveRequest{Namespace: namespace, Destination: to.Nodes[0].Place()})
	require.NoError(t, err)
	return done
}

// moveUntilReady stops short of the cutover, and returns the migration's name.
func moveUntilReady(t *testing.T, namespace string, to *harness.Cluster) string {
	t.Helper()
	ready, err := to.Root().MoveAndWait(t.Context(), harness.MoveRequest{Namespace: namespace, Destination: to.Nodes[0].Place(), Hold: true})
	require.NoError(t, err)
	return ready.Name
}

func awaitCompleted(t *testing.T, name string) {
	t.Helper()
	_, err := west().Root().WaitForPhase(t.Context(), name, migration.Completed)
	require.NoError(t, err)
}

// requireText reads object 0 over REST and gRPC.
func requireText(t *testing.T, client *harness.Client, collection, want string) {
	t.Helper()
	object, err := client.Object(t.Context(), collection, "", harness.ID(0))
	require.NoError(t, err)
	require.Equal(t, want, object.Properties["text"])
	nearest, err := client.Nearest(t.Context(), collection, "", []float32{1, 0}, 1)
	require.NoError(t, err)
	require.Equal(t, []string{harness.ID(0)}, nearest)
}

func send(t *testing.T, client *harness.Client, method, path, body string) harness.Answer {
	t.Helper()
	var content []byte
	if body != "" {
		content = []byte(body)
	}
	answer, err := client.Send(t.Context(), method, path, content)
	require.NoError(t, err)
	return answer
}

// raw sends a request with exactly these headers, given as names and values in turn.
func raw(ctx context.Context, method, url, body string, headers ...string) (harness.Answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return harness.Answer{}, err
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := direct.Do(request)
	if err != nil {
		return harness.Answer{}, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return harness.Answer{Status: response.StatusCode, Header: response.Header, Body: content}, err
}

// direct ignores the environment's HTTP proxy.
var direct = &http.Client{Transport: &http.Transport{ExpectContinueTimeout: harness.Patience, MaxIdleConnsPerHost: 16}}

func succeeded(answer harness.Answer, err error) error {
	if err == nil && answer.Status/100 != 2 {
		return &harness.StatusError{Answer: answer}
	}
	return err
}

func metric(t *testing.T, name string, labels ...string) float64 {
	t.Helper()
	metrics, err := north().Nodes[0].Metrics(t.Context())
	require.NoError(t, err)
	return metrics.Sum(name, labels...)
}
