// Package usage measures the CPU time of a fleet's nodes, and saves their profiles.
package usage

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/test/harness"
)

// CPU returns the time that the nodes have used since they started.
func CPU(nodes ...*harness.Node) (total time.Duration, err error) {
	for _, node := range nodes {
		process, err := procfs.NewProc(node.PID())
		if err != nil {
			return 0, err
		}
		stat, err := process.Stat()
		if err != nil {
			return 0, err
		}
		total += time.Duration(stat.CPUTime() * float64(time.Second))
	}
	return total, nil
}

// Profiler saves CPU profiles, if its flag asks for them.
type Profiler struct {
	wanted bool
	out    string
	ports  map[string]string
}

// NewProfiler declares the flags -profile and -out.
func NewProfiler(flags *flag.FlagSet) *Profiler {
	p := &Profiler{ports: map[string]string{}}
	flags.BoolVar(&p.wanted, "profile", false, "save CPU profiles; this opens the host's debug port, on every interface and without authentication")
	flags.StringVar(&p.out, "out", filepath.Join("bin", "bench-results", time.Now().Format("20060102-150405")), "the folder for the results")
	return p
}

// Prepare gives each node of a cluster that has yet to start a debug port.
func (p *Profiler) Prepare(ctx context.Context, spec *harness.ClusterSpec) error {
	if !p.wanted {
		return nil
	}
	spec.NodeEnv = map[int]harness.Env{}
	for i := range spec.Nodes {
		probe, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer probe.Close()
		_, port, err := net.SplitHostPort(probe.Addr().String())
		if err != nil {
			return err
		}
		p.ports[fmt.Sprintf("%s-%d", spec.Name, i)] = port
		spec.NodeEnv[i] = harness.Env{"GO_PROFILING_DISABLE": "false", "DEBUG_ENDPOINTS_ENABLED": "true", "GO_PROFILING_PORT": port}
	}
	return nil
}

// During saves the nodes' profiles in a folder of that name while work runs. The
// host wants a length in advance, so they come in pieces, which pprof adds up.
func (p *Profiler) During(ctx context.Context, name string, nodes []*harness.Node, work func() error) error {
	if !p.wanted {
		return work()
	}
	working, done := context.WithCancel(ctx)
	var group errgroup.Group
	for _, node := range nodes {
		group.Go(func() error {
			for piece := 0; working.Err() == nil; piece++ {
				file := filepath.Join(p.out, "profiles", name, fmt.Sprintf("%s-%03d.pprof", node.Name, piece))
				if err := SaveProfile(ctx, p.ports[node.Name], file); err != nil {
					return fmt.Errorf("profiling %s: %w", node.Name, err)
				}
			}
			return nil
		})
	}
	err := work()
	done()
	return errors.Join(err, group.Wait())
}

// SaveProfile saves the next 3 seconds of the node with that debug port.
func SaveProfile(ctx context.Context, port, file string) error {
	return save(ctx, port, "profile", file)
}

// SaveTrace is SaveProfile for Go's execution trace, which also shows what waited.
func SaveTrace(ctx context.Context, port, file string) error {
	return save(ctx, port, "trace", file)
}

func save(ctx context.Context, port, route, file string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://127.0.0.1:"+port+"/debug/pprof/"+route+"?seconds=3", nil)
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
