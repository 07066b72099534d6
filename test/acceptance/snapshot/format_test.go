package snapshot_test

import (
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/test/harness"
)

var writeFormat = flag.Bool("write-format", false, "write a snapshot of the present format to testdata")

// The name of a folder of testdata is that of its snapshot and of its namespace.
func formatName(format int) string { return fmt.Sprint("format-", format) }

// copyStored copies one snapshot between stores, its entry last.
func copyStored(t *testing.T, to, from, name string) {
	for _, part := range []string{"namespaces", "snapshots"} {
		require.NoError(t, os.CopyFS(filepath.Join(to, part, name), os.DirFS(filepath.Join(from, part, name))))
	}
}

// storeFormat uses a flat index: the files of HNSW are named by the second, and a
// machine whose clock is behind would not load them.
func storeFormat(t *testing.T, cluster *harness.Cluster, name string) {
	ctx, folder := t.Context(), filepath.Join("testdata", name)
	key, err := cluster.CreateNamespace(ctx, name, "")
	require.NoError(t, err)
	owner, class := cluster.Nodes[0].Client(key), harness.Collection("Item")
	class.VectorIndexType = "flat"
	require.NoError(t, owner.CreateCollection(ctx, class))
	var objects []harness.Object
	for n := range 10 {
		objects = append(objects, harness.Object{Collection: "Item", ID: harness.ID(n), Vector: []float32{float32(n), 1}, Properties: harness.Properties{"number": n}})
	}
	require.NoError(t, owner.BatchREST(ctx, objects))
	finish(t, cluster.Root(), "snapshots", `{"namespace":%[1]q,"name":%[1]q,"store":%q}`, name, vault)
	copyStored(t, folder, filepath.Join(shared.Dir, vault), name)
	require.NoError(t, os.WriteFile(filepath.Join(folder, "api-key"), []byte(key), 0o600))
}

func TestAStoredSnapshotOfEveryFormatRestores(t *testing.T) {
	ctx, west, store := t.Context(), shared.Cluster("west"), filepath.Join(shared.Dir, vault)
	if *writeFormat {
		storeFormat(t, west, formatName(snapshot.Format))
		t.Skip("it has been written: run the test again without -write-format")
	}
	for format := 1; format <= snapshot.Format; format++ {
		name := formatName(format)
		key, err := os.ReadFile(filepath.Join("testdata", name, "api-key"))
		require.NoError(t, err)
		copyStored(t, store, filepath.Join("testdata", name), name)

		finish(t, west.Root(), "restores", `{"from":{"snapshot":%q},"destination":{"cluster":"west"}}`, name)

		nearest, err := west.Nodes[0].Client(string(key)).Nearest(ctx, "Item", "", []float32{1, 1}, 1)
		require.NoError(t, err)
		assert.Equal(t, []string{harness.ID(1)}, nearest)
		remove(t, west, name)
		require.NoError(t, west.Root().Do(ctx, http.MethodDelete, "/v1/drover/snapshots/"+name, nil, nil))
		require.NoError(t, harness.Await(ctx, "its chunks to be swept", func() error {
			if _, err := os.Stat(filepath.Join(store, "namespaces", name)); err == nil {
				return errors.New("they are still there")
			}
			return nil
		}))
	}
}
