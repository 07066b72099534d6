package snapshot_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/test/harness"
)

func TestANewFleetRestoresFromAStoreAndItsKey(t *testing.T) {
	harness.Slow(t)
	const bucket, cloud = "snapshots", "cloud"
	ctx, kept := t.Context(), t.TempDir()
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	s3, err := harness.NewS3(bucket)
	require.NoError(t, err)
	// A container sees only its own fleet's folder, so the folder store is copied there.
	start := func(cluster string) *harness.Fleet {
		return harness.StartFor(t, harness.Spec{
			Clusters: []harness.ClusterSpec{{Name: cluster, Nodes: 1}},
			Prepare: func(f *harness.Fleet) (harness.Env, error) {
				folder, keyFile := filepath.Join(f.Dir, vault), filepath.Join(f.Dir, "key")
				env, err := s3.ServeTo(ctx, f)
				return env.With(harness.Env{
					"DROVER_STORES": fmt.Sprintf("%s=file://%s,%s=s3://%s/fleet", vault, folder, cloud, bucket), "DROVER_STORE_KEY_FILE": keyFile,
				}), errors.Join(err, os.CopyFS(folder, os.DirFS(kept)), os.WriteFile(keyFile, []byte(identity.String()), 0o600))
			},
		})
	}

	old := start("old")
	home := old.Clusters[0].Nodes[0]
	shops, views := map[string]*shop{}, map[string]view{}
	for _, store := range []string{vault, cloud} {
		shops[store] = newShop(t, home, "in-"+store)
		views[store] = viewOf(t, shops[store].owner)
		taken := finish(t, home.Root(), "snapshots", `{"namespace":"in-%[1]s","store":"%[1]s","name":"last-in-%[1]s"}`, store)
		assert.Empty(t, taken.Conditions)
	}
	require.NoError(t, home.Kill(ctx))
	require.NoError(t, errors.Join(os.CopyFS(kept, os.DirFS(filepath.Join(old.Dir, vault))), os.RemoveAll(filepath.Join(old.Dir, vault)), os.RemoveAll(home.DataDir)))

	fresh := start("new")
	home = fresh.Clusters[0].Nodes[0]
	for store, s := range shops {
		finish(t, home.Root(), "restores", `{"from":{"snapshot":"last-in-%s"}}`, store)
		owner := home.Client(s.key)
		assert.Equal(t, views[store], viewOf(t, owner), store)
		require.NoError(t, owner.SetTenants(ctx, "Order", models.TenantActivityStatusACTIVE, "asleep"))
		woken, err := owner.Objects(ctx, "Order", "asleep")
		require.NoError(t, err)
		assert.Len(t, woken, 1, store)
		require.NoError(t, home.Root().Do(ctx, http.MethodDelete, "/v1/drover/snapshots/last-in-"+store, nil, nil))
	}
	require.NoError(t, harness.Await(ctx, "the stores to be empty", func() error {
		inS3, listErr := s3.Keys(bucket, "fleet/namespaces/")
		inFolder, readErr := os.ReadDir(filepath.Join(fresh.Dir, vault, "namespaces"))
		if len(inS3)+len(inFolder) > 0 {
			return fmt.Errorf("they have %v and %v", inS3, inFolder)
		}
		return errors.Join(listErr, readErr)
	}))
}
