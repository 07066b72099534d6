package deletion_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

func TestOffloadedTenantsLeaveTheObjectStore(t *testing.T) {
	harness.Slow(t)
	const bucket = "offloaded"
	ctx := t.Context()
	s3, err := harness.NewS3(bucket)
	require.NoError(t, err)
	cluster := harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "cold", Nodes: 1, Env: harness.Env{"ENABLE_MODULES": "offload-s3", "OFFLOAD_S3_BUCKET": bucket}}},
		Prepare:  func(f *harness.Fleet) (harness.Env, error) { return s3.ServeTo(ctx, f) },
	}).Clusters[0]
	offloaded := func(namespace string) []string {
		key, err := cluster.CreateNamespace(ctx, namespace, "")
		require.NoError(t, err)
		owner := cluster.Nodes[0].Client(key)
		require.NoError(t, owner.CreateCollection(ctx, harness.TenantCollection("Doc")))
		require.NoError(t, owner.AddTenants(ctx, "Doc", "near", "far"))
		require.NoError(t, owner.BatchREST(ctx, []harness.Object{{Collection: "Doc", Tenant: "far", ID: harness.ID(1), Vector: []float32{1, 2}}}))
		require.NoError(t, owner.SetTenants(ctx, "Doc", models.TenantActivityStatusOFFLOADED, "far"))
		require.NoError(t, harness.Await(ctx, "the tenant to be offloaded", func() error {
			tenants, err := owner.Tenants(ctx, "Doc")
			if err == nil && tenants["far"] != models.TenantActivityStatusFROZEN {
				return fmt.Errorf("it is %s", tenants["far"])
			}
			return err
		}))
		keys, err := s3.Keys(bucket, namespace+":")
		require.NoError(t, err)
		require.NotEmpty(t, keys)
		return keys
	}
	offloaded("leaving")
	neighbours := offloaded("leaving-not")

	require.NoError(t, cluster.Root().DeleteNamespace(ctx, "leaving"))
	status := awaitStatus(t, cluster.Nodes[0], "leaving", "to be done", func(s payload.Deletion) bool { return s.Step == "done" })

	left, err := s3.Keys(bucket, "")
	require.NoError(t, err)
	assert.Equal(t, neighbours, left)
	assert.EqualValues(t, 1, status.Receipt.Removed.OffloadedTenants)
}
