package clusters

import (
	"context"
	"fmt"
	"net"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/tools/bench/internal/usage"
)

func (s *stage) reserveDebugPorts(ctx context.Context) error {
	if !s.profile {
		return nil
	}
	for _, node := range s.nodes() {
		probe, err := s.fleet.Listen(ctx)
		if err != nil {
			return err
		}
		defer probe.Close()
		if _, s.debugPorts[node], err = net.SplitHostPort(probe.Addr().String()); err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) debugSettings(node *harness.Node) harness.Env {
	if !s.profile {
		return harness.Env{}
	}
	return harness.Env{"GO_PROFILING_DISABLE": "false", "DEBUG_ENDPOINTS_ENABLED": "true", "GO_PROFILING_PORT": s.debugPorts[node]}
}

// startProfiles saves each node's CPU profile until stop is called. The host
// wants a length in advance, so they come in pieces, which pprof adds up.
func (s *stage) startProfiles(ctx context.Context, t trial) (stop func() error) {
	if t.method.watchesMemory() {
		return func() error { return nil } // Its nodes restart, and a profile takes memory.
	}
	wanted, cancel := context.WithCancel(ctx)
	var group errgroup.Group
	keepSaving := func(node *harness.Node, ending string, save func(ctx context.Context, port, file string) error) {
		group.Go(func() error {
			for piece := 0; wanted.Err() == nil; piece++ {
				file := filepath.Join(s.out, "profiles", t.String(), fmt.Sprintf("%s-%03d.%s", node.Cluster.Name, piece, ending))
				if err := save(ctx, s.debugPorts[node], file); err != nil {
					return fmt.Errorf("profiling %s: %w", node.Name, err)
				}
			}
			return nil
		})
	}
	for node := range s.debugPorts {
		keepSaving(node, "pprof", usage.SaveProfile)
		if s.trace {
			keepSaving(node, "trace", usage.SaveTrace)
		}
	}
	return func() error {
		cancel()
		return group.Wait()
	}
}
