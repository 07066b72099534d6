package snapshot_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/test/harness"
)

func TestRestoresFromWeaviatesOwnBackups(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	bucket, err := harness.NewS3("backups")
	require.NoError(t, err)
	fleet := harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{
			// So small that files are split, and an incremental backup has some to leave out.
			{Name: "east", Nodes: 1, Env: harness.Env{"BACKUP_MIN_CHUNK_SIZE": "8KiB", "BACKUP_CHUNK_TARGET_SIZE": "8KiB", "BACKUP_SPLIT_FILE_SIZE": "16KiB"}},
			{Name: "plain", Nodes: 2, Binary: harness.Stock, Env: harness.Env{"NAMESPACES_ENABLED": "false", "REPLICATION_MAXIMUM_FACTOR": "2"}},
		},
		Prepare: func(f *harness.Fleet) (harness.Env, error) {
			env, err := bucket.ServeTo(t.Context(), f)
			return env.With(harness.Env{
				"ENABLE_MODULES": "backup-filesystem,backup-s3", "BACKUP_FILESYSTEM_PATH": filepath.Join(f.Dir, "backups"), "BACKUP_S3_BUCKET": "backups",
			}), err
		},
	})
	t.Run("one namespace out of a cluster's", func(t *testing.T) { restoreOneOfTwo(t, fleet) })
	t.Run("all of a cluster with shards, nodes and replicas", func(t *testing.T) { restorePlainCluster(t, fleet) })
}

func backUp(t *testing.T, root *harness.Client, backend, id, base, compression string) {
	path := "/v1/backups/" + backend
	require.NoError(t, root.Do(t.Context(), http.MethodPost, path, json.RawMessage(fmt.Sprintf(`{"id":%q,"incremental_base_backup_id":%q,"config":{"CompressionLevel":%q}}`, id, base, compression)), nil))
	require.NoError(t, harness.Await(t.Context(), "the backup", func() error {
		var backup struct{ Status, Error string }
		if err := root.Do(t.Context(), http.MethodGet, path+"/"+id, nil, &backup); err != nil || backup.Status == "SUCCESS" {
			return err
		}
		if backup.Status == "FAILED" {
			return harness.GiveUp(errors.New(backup.Error))
		}
		return fmt.Errorf("it is %s", backup.Status)
	}))
}

func conditionTypes(w work) (types []string) {
	for _, c := range w.Conditions {
		types = append(types, string(c.Type))
	}
	return types
}

func restoreOneOfTwo(t *testing.T, fleet *harness.Fleet) {
	const request = `{"from":{"backup":{"backend":"filesystem","id":%q,"namespace":%q}},"namespace":%q}`
	ctx, east := t.Context(), fleet.Cluster("east")
	root := east.Root()
	acme, neighbour := newShop(t, east.Nodes[0], "acme"), newShop(t, east.Nodes[0], "acme2")
	before := viewOf(t, acme.owner)
	backUp(t, root, "filesystem", "base", "", "DefaultCompression")
	backUp(t, root, "filesystem", "nightly", "base", "DefaultCompression")
	folder := filepath.Join(fleet.Dir, "backups", "nightly", east.Nodes[0].Name)
	described, err := os.ReadFile(filepath.Join(folder, "backup.json"))
	require.NoError(t, err)
	require.Regexp(t, `"file":"acme:item/[^"]+","chunkKeys":\["[^"]+",`, string(described), "a file in parts, in the earlier backup")

	for want, names := range map[string][]any{
		"name_taken": {"nightly", "acme", ""}, "no such backup": {"weekly", "acme", "other"},
		"no collection of namespace": {"nightly", "globex", ""}, "name the one to take": {"nightly", "", "other"}, "backup id": {"../nightly", "acme", "other"},
	} {
		_, err := begin(t, root, "restores", request, names...)
		assert.ErrorContains(t, err, want)
	}

	remove(t, east, "acme")
	remove(t, east, "acme2")
	done := finish(t, root, "restores", request, "nightly", "acme", "")
	assert.Equal(t, before, viewOf(t, acme.owner), "with the old key")
	assert.Equal(t, []string{"NotCompared"}, conditionTypes(done))
	assert.EqualValues(t, shopObjects+1, done.Receipt.Objects)
	assert.EqualValues(t, 1, done.Receipt.InactiveShards)
	assert.Zero(t, done.Receipt.Questions)
	require.NoError(t, acme.owner.SetTenants(ctx, "Order", models.TenantActivityStatusACTIVE, "asleep"))
	asleep, err := acme.owner.Objects(ctx, "Order", "asleep")
	require.NoError(t, err)
	assert.Len(t, asleep, 1)
	_, err = neighbour.owner.Collections(ctx)
	require.ErrorContains(t, err, "401", "the neighbour's key is in the backup too")
	neighbour.awaitErased(east)

	command, err := fleet.Command(ctx, root, "restore", "--backup", "filesystem/nightly", "--from-namespace", "acme", "--as", "acme-test")
	require.NoError(t, err)
	printed, err := command.CombinedOutput()
	require.NoError(t, err, "%s", printed)
	assert.Contains(t, string(printed), "Read 201 objects in 3 shards")
	assert.Contains(t, string(printed), "(NoUsers)")
	assert.Equal(t, before, viewOf(t, east.Client(adopt(t, east, "acme-test"))))

	require.NoError(t, os.Truncate(filepath.Join(folder, "acme2:Item", "chunk-1"), 60))
	path, err := begin(t, root, "restores", request, "nightly", "acme2", "")
	require.NoError(t, err)
	assert.Contains(t, awaitWork(t, root, path, inPhase("Failed")).Error, "acme2:Item/chunk-1: the backup is damaged")
	_, err = root.Namespace(ctx, "acme2")
	require.ErrorContains(t, err, "404")
	neighbour.awaitErased(east)
}

func restorePlainCluster(t *testing.T, fleet *harness.Fleet) {
	ctx, east, plain := t.Context(), fleet.Cluster("east"), fleet.Cluster("plain")
	theirs, s := plain.Root(), &shop{name: "plain"}
	item, order := harness.Collection("Item"), harness.TenantCollection("Order")
	item.ShardingConfig, order.ReplicationConfig = map[string]int{"desiredCount": 3}, &models.ReplicationConfig{Factor: 2}
	order.Properties = append(order.Properties, &models.Property{Name: "item", DataType: []string{"Item"}})
	require.NoError(t, errors.Join(theirs.CreateCollection(ctx, item), theirs.CreateCollection(ctx, order),
		theirs.AddTenants(ctx, "Order", "awake", "unused"), theirs.CreateAlias(ctx, "Goods", "Item"), plain.Settle(ctx)))
	var objects []harness.Object
	for n := range shopObjects {
		objects = append(objects, s.object("Item", "", n))
	}
	require.NoError(t, theirs.BatchREST(ctx, objects))
	ordered := s.object("Order", "awake", 0)
	ordered.Properties["item"] = []map[string]string{{"beacon": "weaviate://localhost/Item/" + harness.ID(0)}}
	require.NoError(t, theirs.BatchREST(ctx, []harness.Object{ordered}))
	see := func(c *harness.Client) (v view, _ error) {
		var errs [5]error
		v.Tenants, errs[0] = c.Tenants(ctx, "Order")
		v.Items, errs[1] = c.Objects(ctx, "Goods", "")
		v.Orders, errs[2] = c.Objects(ctx, "Order", "awake")
		v.Nearest, errs[3] = c.Nearest(ctx, "Item", "", []float32{20.3, 2.9, 1}, 5)
		// Only the shard that an id belongs to is asked for it.
		for n := 0; n < shopObjects && errs[4] == nil; n += 10 {
			_, errs[4] = c.Object(ctx, "Item", "", harness.ID(n))
		}
		return v, errors.Join(errs[:]...)
	}
	before, err := see(theirs)
	require.NoError(t, err)
	require.Len(t, before.Items, shopObjects)
	backUp(t, theirs, "s3", "theirs", "", "ZstdBestSpeed")

	done := finish(t, east.Root(), "restores", `{"from":{"backup":{"backend":"s3","id":"theirs"}},"namespace":"globex"}`)
	assert.Equal(t, []string{"OneReplica", "NotCompared", "NoUsers"}, conditionTypes(done))
	assert.EqualValues(t, shopObjects+1, done.Receipt.Objects)
	assert.EqualValues(t, 5, done.Receipt.Shards)
	key := adopt(t, east, "globex")
	after, err := see(east.Client(key))
	require.NoError(t, err)
	assert.Equal(t, before, after)

	// The host checks at its start that every collection suits a cluster with namespaces.
	require.NoError(t, east.Nodes[0].Restart(ctx))
	require.NoError(t, harness.Await(ctx, "the shards to load", func() (err error) {
		after, err = see(east.Client(key))
		return err
	}))
	assert.Equal(t, before, after)
	require.NoError(t, east.Client(key).BatchREST(ctx, []harness.Object{s.object("Item", "", shopObjects), s.object("Order", "unused", 1)}))
	finish(t, east.Root(), "restores", `{"from":{"namespace":"globex"},"namespace":"globex-test"}`)
}
