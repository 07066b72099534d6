package clusters

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/test/harness"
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
	for node, port := range s.debugPorts {
		group.Go(func() error {
			for piece := 0; wanted.Err() == nil; piece++ {
				file := filepath.Join(s.out, "profiles", t.String(), fmt.Sprintf("%s-%03d.pprof", node.Cluster.Name, piece))
				if err := saveProfile(ctx, port, file); err != nil {
					return fmt.Errorf("profiling %s: %w", node.Name, err)
				}
			}
			return nil
		})
	}
	return func() error {
		cancel()
		return group.Wait()
	}
}

func saveProfile(ctx context.Context, port, file string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:"+port+"/debug/pprof/profile?seconds=3", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("the debug port answered %s", response.Status)
	}
	profile, err := io.ReadAll(response.Body)
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o750)); err != nil {
		return err
	}
	return os.WriteFile(file, profile, 0o600)
}
