// Package namespace gives Weaviate's own namespace suite a cluster with the plugin
// on. `make host-suite` lays the suite's files from the module cache over this
// folder, which is why the package has their name.
package namespace

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"
	"time"

	// The suite imports these. Naming them keeps their modules in go.mod.
	_ "github.com/mark3labs/mcp-go/client"
	_ "github.com/weaviate/weaviate/adapters/handlers/mcp/create"
	"github.com/weaviate/weaviate/test/helper"

	"github.com/droverdb/drover/test/harness"
)

// sharedCompose is how the suite's tests find their nodes.
var sharedCompose compose

type compose struct{ *harness.Cluster }

func (c compose) GetWeaviate() server          { return c.GetWeaviateNode(1) }
func (c compose) GetWeaviateNode(n int) server { return server{c.Nodes[n-1]} }

// StopNode kills the node if it is given a timeout, which the suite sets to 0.
func (c compose) StopNode(ctx context.Context, index int, timeout *time.Duration) error {
	if timeout != nil {
		return c.Nodes[index].Kill(ctx)
	}
	return c.Nodes[index].Stop(ctx)
}

func (c compose) StartNode(ctx context.Context, index int) error { return c.Nodes[index].Start(ctx) }

func (c compose) EnsureRunning(ctx context.Context, index int) error {
	if c.Nodes[index].Running() {
		return nil
	}
	return c.StartNode(ctx, index)
}

func (c compose) DumpWeaviateLogs(_ context.Context, to io.Writer, _ int) {
	for _, node := range c.Nodes {
		fmt.Fprint(to, node.Logs())
	}
}

// objectStore takes the suite's backups, exports and offloaded tenants.
var objectStore *harness.S3

func (compose) PauseMinIO(context.Context) error {
	objectStore.Pause()
	return nil
}

func (compose) UnpauseMinIO(context.Context) error {
	objectStore.Resume()
	return nil
}

func serveObjectStore(f *harness.Fleet) (_ harness.Env, err error) {
	if objectStore, err = harness.NewS3("backups", "offloading"); err != nil {
		return nil, err
	}
	env, err := objectStore.ServeTo(context.Background(), f)
	return env.With(harness.Env{
		"ENABLE_MODULES": "backup-s3,offload-s3", "BACKUP_S3_BUCKET": "backups",
		"OFFLOAD_S3_BUCKET": "offloading", "OFFLOAD_TIMEOUT": "20",
		"EXPORT_ENABLED": "true", "EXPORT_DEFAULT_BUCKET": "backups",
	}), err
}

// dataDirEntries lists a node's data folder. Nodes count from 1.
func dataDirEntries(_ context.Context, node int) ([]string, error) { //nolint:unused // The suite calls it.
	entries, err := os.ReadDir(sharedCompose.Nodes[node-1].DataDir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

type server struct{ *harness.Node }

func (s server) URI() string     { return s.URL[len("http://"):] }
func (s server) GrpcURI() string { return s.GRPCAddr }

func TestMain(m *testing.M) {
	if os.Getenv("DROVER_HOST_SUITE") == "" {
		fmt.Println("these tests come from Weaviate's module: run them with `make host-suite`")
		return
	}
	var fleet *harness.Fleet
	os.Exit(harness.Main(suite{m, &fleet}, harness.Spec{Prepare: serveObjectStore, Clusters: []harness.ClusterSpec{{
		Name: "weaviate", Nodes: 3,
		Env: harness.Env{
			"AUTHENTICATION_APIKEY_USERS":        "admin-user,gcaller,gtarget,gadmin",
			"AUTHENTICATION_APIKEY_ALLOWED_KEYS": "admin-key,gcaller-key,gtarget-key,gadmin-key",
			"MCP_SERVER_ENABLED":                 "true",
			"MCP_SERVER_WRITE_ACCESS_ENABLED":    "true",
			"REPLICA_MOVEMENT_ENABLED":           "true",

			"ENABLE_EXPERIMENTAL_ALTER_SCHEMA_DROP_VECTOR_INDEX_ENDPOINT": "true",
		},
	}}}, &fleet))
}

// suite points the host's test client at the fleet before the tests run.
type suite struct {
	tests *testing.M
	fleet **harness.Fleet
}

func (s suite) Run() int {
	sharedCompose = compose{(*s.fleet).Cluster("weaviate")}
	if err := sharedCompose.Root().Do(context.Background(), http.MethodGet, "/v1/drover/deletions", nil, nil); err != nil {
		fmt.Fprintln(os.Stderr, "the plugin does not answer:", err)
		return 1
	}
	helper.SetupClient(sharedCompose.GetWeaviate().URI())
	return s.tests.Run()
}
