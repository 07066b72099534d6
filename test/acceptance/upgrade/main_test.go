// Package upgrade_test runs the programs of the last release beside today's.
package upgrade_test

import (
	"context"
	"flag"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/test/harness"
)

var withRelease = flag.Bool("release", false, "run these tests, which need the release to be built")

func TestMain(m *testing.M) {
	if flag.Parse(); !*withRelease {
		fmt.Println("skipped, because they build the release: run make upgrade-test")
		return
	}
	m.Run()
}

// releasedCluster describes a cluster that starts on the release.
func releasedCluster(name string, nodes int) harness.ClusterSpec {
	return harness.ClusterSpec{Name: name, Nodes: nodes, Binary: harness.ReleasedServer}
}

// upgradeNodes kills the nodes and starts them again on today's program.
func upgradeNodes(t *testing.T, nodes ...*harness.Node) {
	t.Helper()
	each := func(do func(*harness.Node, context.Context) error) {
		var group errgroup.Group
		for _, node := range nodes {
			node.Binary = harness.Server
			group.Go(func() error { return do(node, t.Context()) })
		}
		require.NoError(t, group.Wait())
	}
	each((*harness.Node).Kill)
	each((*harness.Node).Start)
}
