package product_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/fixture"
	"github.com/droverdb/drover/test/harness"
)

func TestWorkInStoredDataFoldersReachesItsEnd(t *testing.T) {
	t.Parallel()
	archives, err := filepath.Glob("testdata/format-*.tar.gz")
	require.NoError(t, err)
	require.NotEmpty(t, archives)
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) { openFixture(t, archive) })
	}
}

func openFixture(t *testing.T, archive string) {
	ctx, opened := t.Context(), time.Now()
	file, err := os.Open(archive)
	require.NoError(t, err)
	defer file.Close()
	var manifest fixture.Manifest
	spec := fixture.Spec()
	spec.Prepare = func(f *harness.Fleet) (_ harness.Env, err error) {
		manifest, err = fixture.Unpack(file, f)
		return nil, err
	}
	fleet := harness.StartFor(t, spec)
	east, west := fleet.Cluster("east"), fleet.Cluster("west")
	root := east.Root()
	customerOf := func(n fixture.Namespace) *customer { return &customer{name: n.Name, key: n.Key, objects: n.Objects} }

	moved := customerOf(manifest.Moved)
	status, err := root.WaitForPhase(ctx, moved.name, migration.Completed)
	require.NoError(t, err)
	assert.Positive(t, status.Receipt.Objects)
	moved.requireServed(t, west.Nodes[0])
	moved.requireServed(t, east.Nodes[0])
	moved.requireNoFiles(t, east)

	held := customerOf(manifest.Held)
	_, err = root.WaitForMigration(ctx, held.name, "be held", func(m harness.Migration) bool { return m.Has(migration.Held) })
	require.NoError(t, err)
	held.requireServed(t, east.Nodes[0])
	held.write(t, east.Nodes[0], 1)
	require.NoError(t, root.Cutover(ctx, held.name))
	status, err = root.WaitForPhase(ctx, held.name, migration.Completed)
	require.NoError(t, err)
	assert.EqualValues(t, len(held.objects), status.Receipt.Objects)
	held.requireServed(t, west.Nodes[0])
	held.requireNoFiles(t, east)

	deleting := customerOf(manifest.Deleting)
	receipt := awaitDeletion(t, root, deleting.name, "done", 0).Receipt
	assert.WithinRange(t, time.Time(receipt.FinishedAt), opened, time.Now(), "this run finished it")
	assert.Equal(t, manifest.Deleting.Tenants, receipt.Removed.Tenants, "the receipt counts the work of both runs")
	require.NoError(t, root.WaitUntilGone(ctx, deleting.name))
	deleting.requireRefused(t, east.Nodes[0])
	deleting.requireNoFiles(t, east)

	current, err := fixture.FileName(ctx, root)
	require.NoError(t, err)
	assert.FileExists(t, filepath.Join("testdata", current), "a new format needs an archive of its own: run make fixture")
	version := strings.TrimSuffix(strings.TrimPrefix(current, "format-"), ".tar.gz")
	assert.Regexp(t, `\| The journal: .* \| `+version+` \|`, read(t, "docs/formats.md"))
}
