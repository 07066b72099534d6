package deletion

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/tools/bench/internal/usage"
)

// scaled is the options of a case that runs alone.
type scaled struct {
	nodes    int
	scale    float64
	profiler *usage.Profiler
}

func declare(flags *flag.FlagSet, run func(context.Context, scaled) error) func(context.Context) error {
	o := scaled{profiler: usage.NewProfiler(flags)}
	flags.IntVar(&o.nodes, "nodes", 3, "nodes of the cluster in the cases permissions and deletions")
	flags.Float64Var(&o.scale, "scale", 1, "multiplies the sizes, from 0.001 to 1")
	return func(ctx context.Context) error {
		if !(o.scale >= 0.001 && o.scale <= 1) {
			return errors.New("-scale must be from 0.001 to 1")
		}
		return run(ctx, o)
	}
}

func (o scaled) size(full int) int { return max(int(float64(full)*o.scale), 2) }

func (o scaled) withCluster(ctx context.Context, binary harness.Binary, cases func(*cluster) error) error {
	spec := harness.ClusterSpec{Name: "bench", Nodes: o.nodes, Binary: binary}
	if err := o.profiler.Prepare(ctx, &spec); err != nil {
		return err
	}
	return withCluster(ctx, spec, cases)
}

// ManyAtOnce declares its flags, and returns a run that deletes 100 small
// namespaces at once, on Drover and on the stock server.
func ManyAtOnce(flags *flag.FlagSet) func(context.Context) error { return declare(flags, manyAtOnce) }

func manyAtOnce(ctx context.Context, o scaled) error {
	names := numbered("many", o.size(100))
	measure := func(binary harness.Binary, profile string) (r results, err error) {
		err = o.withCluster(ctx, binary, func(c *cluster) error {
			if err := errors.Join(c.tickEverySecond(ctx), c.createAll(ctx, small(), names...)); err != nil {
				return err
			}
			return o.profiler.During(ctx, profile, c.Nodes, func() error {
				return r.withWriter(ctx, c, "writer", func() (err error) {
					r.many, err = c.delete(ctx, names...)
					return err
				})
			})
		})
		return r, err
	}
	drover, err := measure(harness.Server, "deletions")
	if err != nil {
		return fmt.Errorf("measure Drover: %w", err)
	}
	fmt.Fprintf(os.Stderr, "  Drover took %s, and its longest other write %s\n", show(drover.many), show(time.Duration(drover.writes.Quantile(1))))
	stock, err := measure(harness.Stock, "deletions-stock")
	if err != nil {
		return fmt.Errorf("measure the stock server: %w", err)
	}

	w := os.Stdout
	fmt.Fprintf(w, "\n| deletion, on %d nodes | Drover | stock, with a 1-second tick | result | target |\n|---|---|---|---|---|\n", o.nodes)
	reportMany(w, len(names), drover, stock)
	longest := time.Duration(drover.writes.Quantile(1))
	row(w, "the longest other Raft write meanwhile", show(longest), show(time.Duration(stock.writes.Quantile(1))),
		fmt.Sprintf("half of %d within %s", len(drover.writes), show(time.Duration(drover.writes.Median()))), "at most 100 ms", longest <= 100*time.Millisecond)
	return nil
}
