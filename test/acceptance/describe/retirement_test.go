package describe_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

func awaitVerdict(t *testing.T, line, want string) (r payload.Retirement) {
	t.Helper()
	require.NoError(t, harness.Await(t.Context(), line+" to say "+want, func() error {
		if r = document[payload.Retirement](t, line); r.State != want {
			return fmt.Errorf("%+v", r)
		}
		return nil
	}))
	return r
}

func TestAnEmptiedClusterSaysWhoStillUsesItAcrossRestarts(t *testing.T) {
	ctx, node := t.Context(), fleet.Cluster("old").Nodes[0]
	stays, follows := create(t, node, "stays", 3), create(t, node, "follows", 3)
	read := func(client *harness.Client) {
		_, err := client.Object(ctx, "Doc", "", harness.ID(0))
		require.NoError(t, err)
	}
	assert.Contains(t, drover(t, 1, "can-retire old"), "it still has follows")
	drover(t, 3, "can-retire odl")

	used := describe(t, "stays").LastUsedAt
	require.NoError(t, node.Stop(ctx))
	require.NoError(t, node.Start(ctx))
	require.NoError(t, harness.Await(ctx, "old to answer", func() error {
		if d := document[payload.NamespaceDescription](t, "describe stays"); d.UseCountedSince == nil || len(d.Unknown) > 0 {
			return fmt.Errorf("%+v", d)
		}
		return nil
	}))
	assert.Equal(t, used, describe(t, "stays").LastUsedAt, "after a restart")
	requireObjects(t, "stays", 3)
	drover(t, 0, "move follows --to east")
	drover(t, 0, "move stays --to east --keep-origin 1h")
	assert.Equal(t, used, describe(t, "stays").LastUsedAt, "after a move")

	kept := describe(t, "stays").LatestSnapshot.Name
	assert.Contains(t, drover(t, 1, "can-retire old"), "local snapshots "+kept)
	drover(t, 0, "snapshot delete --yes "+kept)
	read(fleet.Proxies[0].Client(follows))
	assert.Len(t, awaitVerdict(t, "can-retire old --quiet-for 1s", "unused").Proxies, 1)
	assert.Regexp(t, `(?s)Unknown:.*watched for only`, drover(t, 1, "can-retire old"))

	before := time.Now().Truncate(time.Millisecond)
	read(node.Client(stays))
	require.NoError(t, harness.Await(ctx, "the use to be on disk", func() error {
		content, err := os.ReadFile(filepath.Join(node.DataDir, ".drover", "usage.json"))
		if _, old, _ := bytes.Cut(content, []byte("old_addresses")); err == nil && !bytes.Contains(old, []byte("stays")) {
			return errors.New(string(content))
		}
		return err
	}))
	require.NoError(t, node.Kill(ctx))
	assert.Regexp(t, `(?s)Unknown:.*old did not answer`, drover(t, 1, "can-retire old --quiet-for 0s"))

	require.NoError(t, node.Start(ctx))
	r := awaitVerdict(t, "can-retire old", "in_use")
	require.Len(t, r.OldAddresses, 1)
	assert.Equal(t, "stays", r.OldAddresses[0].Namespace)
	assert.WithinRange(t, time.Time(r.OldAddresses[0].LastUsedAt), before, time.Now())
	assert.Regexp(t, `(?s)In use:.*clients of stays.*stays +20`, drover(t, 1, "can-retire old"))
	awaitVerdict(t, "can-retire old --quiet-for 1s", "unused")
	assert.Contains(t, drover(t, 0, "can-retire old --quiet-for 1s"), "Unused:")
}
