package describe_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"
	pb "github.com/weaviate/weaviate/grpc/generated/protocol/v1"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

func requireObjects(t *testing.T, namespace string, want int64) {
	t.Helper()
	d := describe(t, namespace)
	require.Equal(t, &want, d.Objects, d.Unknown)
	require.True(t, d.ObjectsExact, d.Unknown)
}

func TestObjectsAreCountedAtOnceAndTenantsStayAsleep(t *testing.T) {
	ctx, home := t.Context(), east().Nodes[1]
	client := home.Client(create(t, home, "counted", 30))
	require.NoError(t, client.DeleteObject(ctx, "Doc", "", harness.ID(0)))
	requireObjects(t, "counted", 29)

	// A small tenant closes with its objects in the log, and a large one with a new segment.
	require.NoError(t, client.CreateCollection(ctx, harness.TenantCollection("Note")))
	require.NoError(t, client.AddTenants(ctx, "Note", "small", "large", "empty"))
	write(t, client, "Note", "small", 0, 3)
	write(t, client, "Note", "large", 0, 200)
	require.NoError(t, client.SetTenants(ctx, "Note", models.TenantActivityStatusINACTIVE, "small", "large", "empty"))
	require.NoError(t, east().Settle(ctx))
	requireObjects(t, "counted", 232)

	require.NoError(t, client.SetTenants(ctx, "Note", models.TenantActivityStatusACTIVE, "large"))
	require.NoError(t, east().Settle(ctx))
	write(t, client, "Note", "large", 198, 203)
	require.NoError(t, client.DeleteObject(ctx, "Note", "large", harness.ID(7)))
	require.NoError(t, client.SetTenants(ctx, "Note", models.TenantActivityStatusINACTIVE, "large"))
	require.NoError(t, east().Settle(ctx))
	requireObjects(t, "counted", 234)
	tenants, err := client.Tenants(ctx, "Note")
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"small": "COLD", "large": "COLD", "empty": "COLD"}, tenants)

	assert.Contains(t, drover(t, 0, "suspend counted"), "counted is suspended on east.")
	require.NoError(t, east().Settle(ctx))
	_, err = client.Object(ctx, "Doc", "", harness.ID(1))
	require.Error(t, err)
	requireObjects(t, "counted", 234)
	assert.Contains(t, drover(t, 0, "resume counted"), "counted is active on east.")
	require.NoError(t, east().Settle(ctx))
	_, err = client.Object(ctx, "Doc", "", harness.ID(1))
	require.NoError(t, err)
}

func TestSizesAgreeBetweenCommands(t *testing.T) {
	create(t, east().Nodes[0], "sized", 50)
	// A move gives the shard a padded index file, which is no data.
	drover(t, 0, "move sized --to east-1")
	require.NoError(t, harness.Await(t.Context(), "the same size, once the host has stopped writing", func() error {
		listed := document[payload.NamespacePage](t, "list namespaces --namespace sized").Namespaces[0].Bytes
		described := document[payload.NamespaceDescription](t, "describe sized").Bytes
		previewed := *document[payload.DeletionPreview](t, "delete sized --dry-run").Bytes
		planned := document[payload.MigrationPlan](t, "move sized --to east-0 --dry-run").Bytes
		if listed == 0 || listed != described || listed != previewed || listed != planned {
			return fmt.Errorf("listed %d, described %d, previewed %d, planned %d", listed, described, previewed, planned)
		}
		return nil
	}))
}

func TestUseIsCountedOnEveryNodeAndNotForLookingOrForTheNextOfItsName(t *testing.T) {
	ctx := t.Context()
	key := create(t, east().Nodes[0], "busy", 1)
	before := time.Now().Truncate(time.Millisecond)
	for range 60 {
		_, err := east().Nodes[1].Client(key).Object(ctx, "Doc", "", harness.ID(0))
		require.NoError(t, err)
	}
	d := describe(t, "busy")
	assert.GreaterOrEqual(t, *d.RequestsPerSecond, 0.9, "60 in about a minute at most")
	assert.WithinRange(t, time.Time(*d.LastUsedAt), before, time.Now())
	assert.NotNil(t, d.UseCountedSince)
	assert.Equal(t, "busy", document[payload.NamespacePage](t, "list namespaces --sort load --min-load 0.9 --node east-0").Namespaces[0].Name)
	assert.Regexp(t, `busy +east +east-0 +active +1 .* \d+s ago`, drover(t, 0, "list namespaces --cluster east"))

	assert.Contains(t, drover(t, 0, "status busy"), "busy is on east/east-0")
	drover(t, 0, "delete busy --dry-run")
	_, err := east().Root().Namespace(ctx, "busy")
	require.NoError(t, err)
	assert.Equal(t, d.LastUsedAt, describe(t, "busy").LastUsedAt)

	t.Run("each message of a stream counts", func(t *testing.T) {
		ctx, api := east().Nodes[0].Client(key).GRPC(t.Context())
		stream, err := api.BatchStream(ctx)
		require.NoError(t, err)
		require.NoError(t, stream.Send(&pb.BatchStreamRequest{Message: &pb.BatchStreamRequest_Start_{Start: &pb.BatchStreamRequest_Start{}}}))
		_, err = stream.Recv()
		require.NoError(t, err)
		opened := time.Time(*describe(t, "busy").LastUsedAt)
		object, err := harness.Object{Collection: "Doc", ID: harness.ID(1), Vector: []float32{1, 1}}.Proto()
		require.NoError(t, err)
		require.NoError(t, stream.Send(&pb.BatchStreamRequest{Message: &pb.BatchStreamRequest_Data_{Data: &pb.BatchStreamRequest_Data{
			Objects: &pb.BatchStreamRequest_Data_Objects{Values: []*pb.BatchObject{object}},
		}}}))
		require.NoError(t, harness.Await(t.Context(), "a later use", func() error {
			if !time.Time(*describe(t, "busy").LastUsedAt).After(opened) {
				return errors.New("it is still the stream's start")
			}
			return nil
		}))
	})

	drover(t, 0, "delete busy --yes")
	require.NoError(t, east().Root().Do(ctx, http.MethodPost, "/v1/namespaces/busy", struct{}{}, nil))
	d = describe(t, "busy")
	assert.Nil(t, d.LastUsedAt)
	assert.Equal(t, new(0.0), d.RequestsPerSecond)
}

func TestAPreviewShowsWhatIsAtStakeAndItsFlagsReachTheServer(t *testing.T) {
	ctx := t.Context()
	create(t, east().Nodes[0], "valued", 12)
	drover(t, 0, "snapshot create valued --name valued-1")
	drover(t, 0, "move valued --to east-1 --name valued-out --hold")
	drover(t, 0, "protect valued")
	printed := drover(t, 3, "delete valued --yes")
	for _, line := range []string{
		`Objects: +12\n`, `Size: +\d`, `Last used: .*s ago`, `Moving: +migration valued-out`, `Snapshots: +1 in local, which will go too`,
		`Protected: +yes`, `Can be undone: +no`, `drover unprotect valued`,
	} {
		assert.Regexp(t, line, printed)
	}
	assert.NotContains(t, printed, "Not known")
	drover(t, 0, "cancel valued-out")

	d := describe(t, "valued")
	assert.True(t, d.Policy.Protected)
	assert.Equal(t, "valued-1", d.LatestSnapshot.Name)
	assert.Equal(t, "valued-out", d.LatestMigration.Name)
	assert.Regexp(t, `move +valued-out +east/east-1 +Cancelled`, drover(t, 0, "describe valued"))
	drover(t, 0, "unprotect valued")

	assert.Contains(t, drover(t, 0, "delete valued --grace 1h --yes"), "drover undelete valued")
	assert.WithinDuration(t, time.Now().Add(time.Hour), time.Time(*describe(t, "valued").DueAt), 5*time.Minute)
	assert.Regexp(t, `valued +east +east-0 +grace`, drover(t, 0, "list namespaces --namespace valued"))
	requireObjects(t, "valued", 12)
	assert.Contains(t, drover(t, 0, "delete valued --erase --yes"), "Erased:")
	drover(t, 3, "describe valued")

	require.NoError(t, east().Root().Do(ctx, http.MethodPost, "/v1/namespaces/valued", struct{}{}, nil))
	d = describe(t, "valued")
	assert.Empty(t, d.History, "that was another customer's")
	assert.Empty(t, d.Snapshots)
}
