package placement_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-openapi/strfmt"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate-go-client/v5/weaviate"
	"github.com/weaviate/weaviate-go-client/v5/weaviate/auth"
	"github.com/weaviate/weaviate-go-client/v5/weaviate/grpc"
	"github.com/weaviate/weaviate/entities/models"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

// officialWriter uses Weaviate's own Go client against one node.
type officialWriter struct {
	client *weaviate.Client
	first  int
	// rounds counts those that were acknowledged in full.
	rounds atomic.Int64
}

// round writes one object over gRPC and one over REST, and reads by both.
func (w *officialWriter) round(ctx context.Context) error {
	n := w.first + 2*int(w.rounds.Load())
	vector := workload.Seeded(uint64(n), 1, 64)[0]
	results, err := w.client.Batch().ObjectsBatcher().WithObjects(&models.Object{
		Class: "Doc", ID: strfmt.UUID(harness.ID(n)), Vector: vector, Properties: harness.Properties{"number": n},
	}).Do(ctx)
	if err != nil {
		return err
	}
	if r := results[0].Result; r != nil && r.Errors != nil {
		return errors.New(r.Errors.Error[0].Message)
	}
	if _, err := w.client.Data().Creator().WithClassName("Doc").WithID(harness.ID(n + 1)).WithVector(vector).WithProperties(harness.Properties{"number": n + 1}).Do(ctx); err != nil {
		return err
	}
	if _, err := w.client.Data().ObjectsGetter().WithClassName("Doc").WithID(harness.ID(n)).Do(ctx); err != nil {
		return fmt.Errorf("read object %d back: %w", n, err)
	}
	if hits, err := w.client.Experimental().Search().WithCollection("Doc").WithProperties("number").WithLimit(5).Do(ctx); err != nil || len(hits) != 5 {
		return errors.Join(err, fmt.Errorf("a search found %d objects", len(hits)))
	}
	w.rounds.Add(1)
	return nil
}

func TestANodeMoveFailsNoRequestOfTheOfficialClientAndOutlivesTheOldNode(t *testing.T) {
	leader, from, to := roles(t)
	c := newCustomer(t, from, "busy", 1000)

	load, ctx := errgroup.WithContext(t.Context())
	var stop atomic.Bool
	var writers []*officialWriter
	for i, node := range []*harness.Node{leader, from, to} {
		client, err := weaviate.NewClient(weaviate.Config{
			Host: strings.TrimPrefix(node.URL, "http://"), Scheme: "http", AuthConfig: auth.ApiKey{Value: c.token}, GrpcConfig: &grpc.Config{Host: node.GRPCAddr},
		})
		require.NoError(t, err)
		w := &officialWriter{client: client, first: (i + 1) * 1_000_000}
		writers = append(writers, w)
		load.Go(func() (err error) {
			for err == nil && !stop.Load() {
				err = w.round(ctx)
			}
			return err
		})
	}
	awaitRounds := func() {
		for _, w := range writers {
			goal := w.rounds.Load() + 5
			_ = harness.Await(ctx, "more writes", func() error { // A writer's failure ends the wait, and is reported below.
				if w.rounds.Load() < goal {
					return errors.New("too few")
				}
				return nil
			})
		}
	}
	awaitRounds()
	move := droverJSON[payload.Migration](t, "move", c.name, "--to", "east/"+to.Name)
	awaitRounds()
	stop.Store(true)
	require.NoError(t, load.Wait(), "a request failed")
	require.Equal(t, "Completed", move.Phase)
	c.requireOnlyOn(t, to)

	require.NoError(t, from.Kill(t.Context()))
	t.Cleanup(func() { require.NoError(t, from.Start(context.WithoutCancel(t.Context()))) })
	found := c.read(t, leader, "Doc", "")
	require.NoError(t, workload.NewModel(c.objects).Check(found[:len(c.objects)]))
	var want, got []string
	for _, w := range writers {
		require.GreaterOrEqual(t, w.rounds.Load(), int64(10))
		for n := range 2 * int(w.rounds.Load()) {
			want = append(want, harness.ID(w.first+n))
		}
	}
	for _, object := range found[len(c.objects):] {
		got = append(got, object.ID)
	}
	require.Equal(t, want, got, "the acknowledged writes")
	nearest, err := c.at(leader).Nearest(t.Context(), "Doc", "", c.objects[7].Vector, 1)
	require.NoError(t, err)
	require.Equal(t, []string{c.objects[7].ID}, nearest)
	t.Logf("%d writes, none failed or lost; the pause was %.0f ms", len(want), move.PauseMs)
}

func TestASpreadNamespaceIsGatheredOnItsHome(t *testing.T) {
	leader, first, second := roles(t)
	c := newCustomer(t, first, "spread", 50)
	require.NoError(t, c.at(leader).CreateCollection(t.Context(), harness.TenantCollection("Note")))
	// The host's own change of home moves nothing, which is how a namespace gets spread.
	notes := map[string][]harness.Object{}
	for _, home := range []*harness.Node{second, leader} {
		require.NoError(t, leader.Root().Do(t.Context(), http.MethodPut, "/v1/namespaces/"+c.name, models.Namespace{HomeNode: home.Name}, nil))
		require.NoError(t, c.at(leader).AddTenants(t.Context(), "Note", home.Name))
		require.NoError(t, east().Settle(t.Context()))
		notes[home.Name] = c.fill(t, home, "Note", home.Name, 20)
	}
	require.Len(t, droverJSON[payload.NamespacePage](t, "list", "namespaces", "--namespace", c.name).Namespaces[0].Nodes, 3)

	drover(t, 0, "move", c.name, "--to", leader.Name)

	c.requireOnlyOn(t, leader)
	c.requireIntact(t, first)
	for tenant, objects := range notes {
		require.NoError(t, workload.NewModel(objects).Check(c.read(t, first, "Note", tenant)))
	}
}

func TestTenantsKeepTheirStatesAndWhatIsMadeDuringANodeMoveArrivesToo(t *testing.T) {
	ctx := t.Context()
	leader, from, to := roles(t)
	c := newCustomer(t, from, "growing", 50)
	owner := c.at(leader)
	require.NoError(t, owner.CreateCollection(ctx, harness.TenantCollection("Note")))
	require.NoError(t, owner.AddTenants(ctx, "Note", "awake", "asleep"))
	require.NoError(t, east().Settle(ctx))
	want := map[[2]string][]harness.Object{{"Note", "awake"}: c.fill(t, from, "Note", "awake", 20), {"Note", "asleep"}: c.fill(t, from, "Note", "asleep", 20)}
	require.NoError(t, owner.SetTenants(ctx, "Note", models.TenantActivityStatusINACTIVE, "asleep"))

	drover(t, 0, "move", c.name, "--to", to.Name, "--hold")
	require.NoError(t, owner.AddTenants(ctx, "Note", "late"))
	require.NoError(t, owner.CreateCollection(ctx, harness.Collection("Late")))
	require.NoError(t, east().Settle(ctx))
	want[[2]string{"Note", "late"}], want[[2]string{"Late", ""}] = c.fill(t, from, "Note", "late", 20), c.fill(t, from, "Late", "", 20)
	drover(t, 0, "cutover", c.name)

	require.NoError(t, owner.AddTenants(ctx, "Note", "after"))
	c.requireOnlyOn(t, to)
	states, err := owner.Tenants(ctx, "Note")
	require.NoError(t, err)
	require.Equal(t, map[string]string{"awake": "HOT", "asleep": "COLD", "late": "HOT", "after": "HOT"}, states)
	var status models.NodesStatusResponse
	require.NoError(t, to.Root().Do(ctx, http.MethodGet, "/v1/nodes?output=verbose", nil, &status))
	var loaded []string
	for _, node := range status.Nodes {
		for _, shard := range node.Shards {
			loaded = append(loaded, shard.Name)
		}
	}
	require.Contains(t, loaded, "awake")
	require.NotContains(t, loaded, "asleep")

	require.NoError(t, owner.SetTenants(ctx, "Note", models.TenantActivityStatusACTIVE, "asleep"))
	require.NoError(t, east().Settle(ctx))
	for shard, objects := range want {
		require.NoError(t, workload.NewModel(objects).Check(c.read(t, to, shard[0], shard[1])), shard)
	}
}
