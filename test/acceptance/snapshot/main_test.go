// Package snapshot_test takes snapshots of namespaces on real clusters, and restores them.
package snapshot_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/droverdb/drover/test/harness"
)

// vault is a folder store that every node of a fleet has.
const vault = "vault"

// shared has east, with two nodes, and west, with one.
var shared *harness.Fleet

func TestMain(m *testing.M) {
	os.Exit(harness.Main(m, harness.Spec{Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 2}, {Name: "west", Nodes: 1}}, Prepare: withVault}, &shared))
}

func withVault(f *harness.Fleet) (harness.Env, error) {
	folder := filepath.Join(f.Dir, vault)
	return harness.Env{"DROVER_STORES": vault + "=file://" + folder}, os.Mkdir(folder, 0o750)
}
