// Package history moves thousands of namespaces, and on the way compares what the
// fleet's work costs with a new fleet's, and the host's own work with the stock
// server's. It prints a Markdown table, and draws history.png.
package history

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/tools/bench/internal/usage"
)

// fullHistory is how many namespaces have moved at the last point.
const fullHistory = 10_000

type options struct {
	scale float64
	out   string
}

// scaled returns a full size at this run's scale, but at least least.
func (o options) scaled(full, least int) int { return max(int(float64(full)*o.scale), least) }

// Benchmark declares its flags, and returns the run.
func Benchmark(flags *flag.FlagSet) func(context.Context) error {
	var o options
	flags.Float64Var(&o.scale, "scale", 1, "multiplies the numbers of moves and tenants, from 0.001 to 1")
	profiler := usage.NewProfiler(flags)
	return func(ctx context.Context) error {
		o.out = flags.Lookup("out").Value.String()
		return run(ctx, o, profiler)
	}
}

// point is the costs after so many moves, each beside its baseline's at that time.
type point struct {
	moved         int
	ours, against costs
}

func run(ctx context.Context, o options, profiler *usage.Profiler) (err error) {
	if !(o.scale >= 0.001 && o.scale <= 1) {
		return errors.New("-scale must be from 0.001 to 1")
	}
	if err := os.MkdirAll(o.out, 0o750); err != nil {
		return err
	}
	clusters := twoClusters()
	if err := errors.Join(profiler.Prepare(ctx, &clusters[0]), profiler.Prepare(ctx, &clusters[1])); err != nil {
		return err
	}
	old, err := start(ctx, o, clusters...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, old.Close()) }()

	profiled := func(name string, work func() error) error {
		return profiler.During(ctx, name, []*harness.Node{old.east, old.west}, work)
	}
	// A run that fails late still shows the points that it reached.
	var points []point
	defer func() {
		if len(points) > 0 {
			report(os.Stdout, points)
			err = errors.Join(err, plotCosts(filepath.Join(o.out, "history.png"), points))
		}
	}()
	for _, full := range []int{200, 1200, 5000, fullHistory} {
		moves := o.scaled(full, 0)
		if moves < 100 && full != fullHistory {
			continue
		}
		began := time.Now()
		if err := profiled(fmt.Sprint("history-to-", moves), func() error { return old.age(ctx, moves) }); err != nil {
			return fmt.Errorf("move %d namespaces: %w", moves, err)
		}
		aged := time.Since(began)
		var p point
		if err := profiled(fmt.Sprint("history-at-", moves), func() (err error) {
			p, err = measure(ctx, o, old, full == fullHistory)
			return err
		}); err != nil {
			return fmt.Errorf("measure after %d moves: %w", moves, err)
		}
		fmt.Fprintf(os.Stderr, "history: reached %d moves in %s, and measured in %s\n", moves, aged.Round(time.Second), (time.Since(began) - aged).Round(time.Second))
		points = append(points, p)
	}
	return nil
}
