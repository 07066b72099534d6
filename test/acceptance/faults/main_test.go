// Package faults_test moves, snapshots, restores and clones namespaces while real
// faults hit two three-node clusters, and checks what their clients saw.
//
// The tests share one fleet and run one after another, each leaving it whole.
// Dropping packets needs Docker and root, and filling a disk needs root; tests
// that need either are skipped without it, and say so.
package faults_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/test/harness"
)

var (
	fleet   *harness.Fleet
	volumes = map[*harness.Node]*harness.Volume{}
	// errNoVolumes says why disks cannot be filled here.
	errNoVolumes error
)

func TestMain(m *testing.M) {
	os.Exit(harness.Main(unmounting{m}, harness.Spec{
		Clusters: []harness.ClusterSpec{{Name: "east", Nodes: 3}, {Name: "west", Nodes: 3}},
		Proxies:  1,
		Links:    true,
		Prepare:  prepare,
	}, &fleet))
}

func prepare(f *harness.Fleet) (harness.Env, error) {
	mountVolumes(f)
	folder := filepath.Join(f.Dir, vault)
	return harness.Env{"DROVER_STORES": vault + "=file://" + folder}, os.Mkdir(folder, 0o750)
}

func mountVolumes(f *harness.Fleet) {
	for _, cluster := range f.Clusters {
		for _, node := range cluster.Nodes {
			volume, err := node.MountVolume(context.Background())
			if err != nil {
				errNoVolumes = fmt.Errorf("filling a disk needs a tmpfs: %w", err)
				break
			}
			volumes[node] = volume
		}
	}
}

type unmounting struct{ *testing.M }

func (m unmounting) Run() int {
	code := m.M.Run()
	for _, volume := range volumes {
		if err := volume.Unmount(); err != nil {
			fmt.Fprintln(os.Stderr, "unmounting a volume:", err)
			code = 1
		}
	}
	return code
}

func east() *harness.Cluster { return fleet.Cluster("east") }
func west() *harness.Cluster { return fleet.Cluster("west") }

func opposite(cluster *harness.Cluster) *harness.Cluster {
	if cluster == east() {
		return west()
	}
	return east()
}

func allNodes() []*harness.Node { return slices.Concat(east().Nodes, west().Nodes) }

func links() []*harness.Link {
	return []*harness.Link{fleet.Link("east", "west"), fleet.Link("west", "east")}
}

// onEach runs one step on several nodes at once.
func onEach(ctx context.Context, nodes []*harness.Node, step func(*harness.Node, context.Context) error) error {
	var group errgroup.Group
	for _, node := range nodes {
		group.Go(func() error { return step(node, ctx) })
	}
	return group.Wait()
}

func kill(ctx context.Context, nodes ...*harness.Node) error {
	for _, node := range nodes {
		node.SignalNow(syscall.SIGKILL)
	}
	return onEach(ctx, nodes, (*harness.Node).Kill)
}

func pause(ctx context.Context, node *harness.Node) error {
	node.SignalNow(syscall.SIGSTOP)
	return node.Pause(ctx)
}

// heal ends every fault, and waits until both clusters are whole.
func heal(ctx context.Context) error {
	for _, link := range links() {
		link.Heal()
	}
	err := onEach(ctx, allNodes(), func(node *harness.Node, ctx context.Context) (err error) {
		if volume := volumes[node]; volume != nil {
			err = volume.Free(ctx)
		}
		if !node.Running() {
			return errors.Join(err, node.Launch(ctx))
		}
		err = errors.Join(err, node.Resume(ctx))
		node.SignalNow(syscall.SIGCONT)
		if fleet.CanDropPackets() == nil {
			err = errors.Join(err, node.Reconnect(ctx))
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := onEach(ctx, allNodes(), (*harness.Node).AwaitReady); err != nil {
		return err
	}
	_, eastErr := east().Leader(ctx)
	_, westErr := west().Leader(ctx)
	return errors.Join(eastErr, westErr)
}

// healAfter leaves the fleet whole for the next test, however this one ends.
func healAfter(t *testing.T) {
	t.Cleanup(func() {
		require.NoError(t, heal(context.WithoutCancel(t.Context())))
		for _, node := range allNodes() {
			_, rest, panicked := strings.Cut(node.Logs(), "panic in Drover")
			require.False(t, panicked, "%s logged a panic%.3000s", node.Name, rest)
		}
	})
}
