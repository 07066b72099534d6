// Package deletion_test deletes namespaces from real clusters that have
// DROVER_ENABLED and no other Drover setting. Tests that stop a node bring it
// back, and none runs beside another.
package deletion_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/droverdb/drover/test/harness"
)

var fleet *harness.Fleet

// trio has three nodes. solo has one, as backups to a folder require.
func trio() *harness.Cluster { return fleet.Cluster("trio") }
func solo() *harness.Cluster { return fleet.Cluster("solo") }

func overridesFile(f *harness.Fleet) string { return filepath.Join(f.Dir, "overrides.yaml") }

func TestMain(m *testing.M) {
	os.Exit(harness.Main(m, harness.Spec{
		Clusters: []harness.ClusterSpec{
			{Name: "trio", Nodes: 3, Metrics: true, Env: harness.Env{
				// A node that misses a few dozen entries must catch up by snapshot.
				"RAFT_SNAPSHOT_INTERVAL": "1", "RAFT_SNAPSHOT_THRESHOLD": "16", "RAFT_TRAILING_LOGS": "16",
			}},
			{Name: "solo", Nodes: 1, Env: harness.Env{"ENABLE_MODULES": "backup-filesystem", "LAZY_LOAD_SHARD_COUNT_THRESHOLD": "0"}},
		},
		Env: harness.Env{
			"DROVER_CLUSTER": "", "DROVER_PEER_LISTEN": "", "DROVER_PEERS": "", "DROVER_PEER_SECRET": "",
			// No test may depend on the periodic tick.
			"NAMESPACE_CLEANUP_INTERVAL": "1h",
		},
		Prepare: func(f *harness.Fleet) (harness.Env, error) {
			return harness.Env{
				"BACKUP_FILESYSTEM_PATH":          filepath.Join(f.Dir, "backups"),
				"RUNTIME_OVERRIDES_ENABLED":       "true",
				"RUNTIME_OVERRIDES_PATH":          overridesFile(f),
				"RUNTIME_OVERRIDES_LOAD_INTERVAL": "200ms",
			}, os.WriteFile(overridesFile(f), []byte("namespace_cleanup_interval: 2h\n"), 0o600)
		},
	}, &fleet))
}
