package snapshot_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/test/harness"
)

// wipe does what `rm -r *` does, which spares hidden files.
func wipe(t *testing.T, node *harness.Node) {
	entries, err := os.ReadDir(node.DataDir)
	require.NoError(t, err)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			require.NoError(t, os.RemoveAll(filepath.Join(node.DataDir, entry.Name())))
		}
	}
}

func TestALostDiskIsNoticedAndItsCustomersAreRestoredOrAccepted(t *testing.T) {
	harness.Slow(t)
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 3, Metrics: true, Env: harness.Env{"DROVER_SNAPSHOT_SCHEDULE": "store=vault,every=1h"}}}, Prepare: withVault,
	})
	east := fleet.Cluster("east")
	leader, err := east.Leader(ctx)
	require.NoError(t, err)
	victim := east.Nodes[0]
	if victim == leader {
		victim = east.Nodes[1]
	}
	root := leader.Root()
	doctor := func() (string, error) { return operate(t, fleet, root, "doctor") }
	move := func(namespace string) error {
		_, err := root.MoveAndWait(ctx, harness.MoveRequest{Namespace: namespace, Destination: leader.Place()})
		return err
	}

	saved, abandoned, spared := newShop(t, victim, "saved"), newShop(t, victim, "abandoned"), newShop(t, leader, "spared")
	before := viewOf(t, saved.owner)
	whole := finish(t, root, "snapshots", `{"namespace":"saved","store":"vault"}`)
	_, err = patchPolicy(t, root, saved.name, `{"snapshots":{"store":"vault","every":"3s","keep_for":"1s"}}`)
	require.NoError(t, err)
	awaitScheduled(t, root, spared.name, "a snapshot by the cluster's default", func([]payload.Snapshot) bool { return true })
	awaitScheduled(t, root, saved.name, "a snapshot by its own schedule", func(good []payload.Snapshot) bool { return good[0].ExpiresAt != nil })
	printed, err := doctor()
	require.NoError(t, err, printed)
	require.Contains(t, printed, "DROVER_STORE_KEY_FILE is not set on east/east-0, east/east-1, east/east-2")
	require.Contains(t, printed, "namespaces with a schedule: 3; the oldest latest good snapshot is that of")

	require.NoError(t, victim.Kill(ctx))
	wipe(t, victim)
	require.NoError(t, victim.Start(ctx))
	require.NoError(t, harness.Await(ctx, "doctor to report the loss and the schedule that it stops", func() error {
		printed, err = doctor()
		if !strings.Contains(printed, "namespace saved has lost its data on "+victim.Name) || !strings.Contains(printed, "shards of saved lack what they had") {
			return errors.New(printed)
		}
		return nil
	}))
	require.Error(t, err)
	require.Contains(t, printed, "namespace abandoned has lost")
	require.NotContains(t, printed, "namespace spared has lost")
	scraped, err := leader.Metrics(ctx)
	require.NoError(t, err)
	require.InDelta(t, 2, scraped.Sum("drover_disk_lost_namespaces"), 0)
	require.Positive(t, scraped.Sum("drover_snapshot_latest_age_seconds", `scheduled_namespace="saved"`))

	// The loss outlasts a restart, at which the disk is the one that the node last had.
	require.NoError(t, victim.Restart(ctx))
	require.NoError(t, harness.Await(ctx, "the move to be refused", func() error {
		if err := move(abandoned.name); err == nil {
			return harness.GiveUp(errors.New("it has completed"))
		} else if !strings.Contains(err.Error(), "empty disk") {
			return err
		}
		return nil
	}))
	_, err = begin(t, root, "snapshots", `{"namespace":"abandoned"}`)
	require.ErrorContains(t, err, "empty disk")
	_, err = begin(t, root, "restores", `{"from":{"namespace":"abandoned"},"namespace":"copy"}`)
	require.ErrorContains(t, err, "empty disk")
	finish(t, root, "snapshots", `{"namespace":"spared"}`)

	printed, err = operate(t, fleet, root, "accept-loss", abandoned.name, "--yes")
	require.NoError(t, err, printed)
	require.Contains(t, printed, "stays without what it had on "+victim.Name)
	require.NoError(t, move(abandoned.name))

	// Once expiry has removed a later snapshot, it has passed over the last scheduled one.
	brief := finish(t, root, "snapshots", `{"namespace":"spared","store":"vault","keep_for":"1s"}`)
	require.NoError(t, harness.Await(ctx, "a later snapshot to expire", func() error {
		if err := root.Do(ctx, http.MethodGet, "/v1/drover/snapshots/"+brief.Name, nil, nil); harness.StatusOf(err) != http.StatusNotFound {
			return errors.Join(err, errors.New("it is there"))
		}
		return nil
	}))
	last := awaitScheduled(t, root, saved.name, "the last good one", func([]payload.Snapshot) bool { return true })[0]
	require.Equal(t, whole.Objects, last.Objects)
	printed, err = operate(t, fleet, root, "delete", saved.name, "--yes")
	require.NoError(t, err, printed)
	finish(t, root, "restores", `{"from":{"snapshot":%q},"destination":{"node":%q}}`, last.Name, victim.Name)
	require.Equal(t, before, viewOf(t, saved.owner))
	awaitScheduled(t, root, saved.name, "its own schedule to go on", func(good []payload.Snapshot) bool { return good[0].UID != last.UID && good[0].ExpiresAt != nil })
	require.NoError(t, harness.Await(ctx, "doctor to be content", func() error {
		if printed, err := doctor(); err != nil {
			return errors.New(printed)
		}
		return nil
	}))
}

func TestDoctorReportsACollectionOutsideAnyNamespace(t *testing.T) {
	harness.Slow(t)
	ctx := t.Context()
	fleet := harness.StartFor(t, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 1}, {Name: "plain", Nodes: 1, PluginOff: true, Env: harness.Env{"NAMESPACES_ENABLED": "false"}}},
		Prepare: func(f *harness.Fleet) (harness.Env, error) {
			return harness.Env{"ENABLE_MODULES": "backup-filesystem", "BACKUP_FILESYSTEM_PATH": filepath.Join(f.Dir, "backups")}, nil
		},
	})
	node, plain := fleet.Cluster("east").Nodes[0], fleet.Cluster("plain").Root()
	awaitSuccess := func(root *harness.Client, path string) {
		require.NoError(t, harness.Await(ctx, path, func() error {
			var status struct{ Status, Error string }
			if err := root.Do(ctx, http.MethodGet, path, nil, &status); err != nil || status.Status == "SUCCESS" {
				return err
			}
			return fmt.Errorf("it is %+v", status)
		}))
	}
	require.NoError(t, plain.CreateCollection(ctx, harness.Collection("Stray")))
	require.NoError(t, plain.Do(ctx, http.MethodPost, "/v1/backups/filesystem", models.BackupCreateRequest{ID: "old"}, nil))
	awaitSuccess(plain, "/v1/backups/filesystem/old")
	require.NoError(t, node.Root().Do(ctx, http.MethodPost, "/v1/backups/filesystem/old/restore", models.BackupRestoreRequest{NodeMapping: map[string]string{"plain-0": node.Name}}, nil))
	awaitSuccess(node.Root(), "/v1/backups/filesystem/old/restore")

	printed, err := operate(t, fleet, node.Root(), "doctor")
	require.Error(t, err)
	require.Contains(t, printed, "outside any namespace, and Weaviate refuses to start with them: Stray")

	require.NoError(t, node.Root().Do(ctx, http.MethodDelete, "/v1/schema/Stray", nil, nil))
	require.NoError(t, node.Restart(ctx))
	printed, err = operate(t, fleet, node.Root(), "doctor")
	require.NoError(t, err, printed)
}
