// Package drain times the drain of a node with 1,000 small namespaces, by this
// version and by the release, and prints a Markdown table.
package drain

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/tools/bench/internal/usage"
)

const (
	target = 5
	// longestDrain ends a run that would otherwise never end.
	longestDrain = time.Hour
	// shortestDrain is what the release gets when the time is up, to show its pace.
	shortestDrain = 30 * time.Second
)

type options struct {
	scale       float64
	concurrency int64
	budget      time.Duration
	profiler    *usage.Profiler
}

// Benchmark declares its flags, and returns the run.
func Benchmark(flags *flag.FlagSet) func(context.Context) error {
	o := options{profiler: usage.NewProfiler(flags)}
	flags.Float64Var(&o.scale, "scale", 1, "multiplies the sizes, from 0.001 to 1")
	flags.Int64Var(&o.concurrency, "concurrency", 0, "moves at once in the case drain, on both sides; each side's default if 0")
	flags.DurationVar(&o.budget, "drain-time", 13*time.Minute, "the time for the case drain, after which the release is stopped")
	return func(ctx context.Context) error { return run(ctx, o) }
}

func run(ctx context.Context, o options) (err error) {
	if !(o.scale >= 0.001 && o.scale <= 1) {
		return errors.New("-scale must be from 0.001 to 1")
	}
	began := time.Now()
	current, err := start(ctx, o, harness.Server, "current")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, current.close()) }()
	released, err := start(ctx, o, harness.ReleasedServer, "release")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, released.close()) }()
	// Side by side, because the host sleeps 150 ms as it applies each new collection.
	// The release's idle nodes then share the machine with this version's drain.
	filling, fillCtx := errgroup.WithContext(ctx)
	filling.Go(func() error { return current.fill(fillCtx) })
	filling.Go(func() error { return released.fill(fillCtx) })
	if err := filling.Wait(); err != nil {
		return fmt.Errorf("create the namespaces: %w", err)
	}
	fmt.Fprintf(os.Stderr, "  the set-up took %s\n", time.Since(began).Round(time.Second))

	ours, err := current.measure(ctx, o, began.Add(longestDrain))
	if err != nil {
		return fmt.Errorf("measure this version: %w", err)
	}
	if !ours.ended {
		return fmt.Errorf("this version moved %d of %d namespaces in %s", ours.moved, ours.namespaces, longestDrain)
	}
	release, err := released.measure(ctx, o, began.Add(o.budget))
	if err != nil {
		return fmt.Errorf("measure the release: %w", err)
	}
	report(os.Stdout, ours, release)
	return nil
}

// result is one drain, up to its end or to when it was stopped.
type result struct {
	namespaces, moved int64
	ended             bool
	took, cpu         time.Duration
}

func (r result) String() string {
	text := fmt.Sprintf("%.1f s", r.took.Seconds())
	if !r.ended {
		text = fmt.Sprintf("stopped after %s with %d moved", text, r.moved)
	}
	return fmt.Sprintf("%s; %d ms of CPU a move", text, r.cpu.Milliseconds()/max(r.moved, 1))
}

func report(w io.Writer, ours, release result) {
	times := release.took.Seconds() / ours.took.Seconds()
	outcome, verdict := fmt.Sprintf("%.1f× faster", times), "**missed**"
	if !release.ended {
		pace := times * float64(release.namespaces) / float64(max(release.moved, 1))
		outcome, verdict = fmt.Sprintf("at least %s; %.1f× if it kept its pace", outcome, pace), "**not shown**"
	}
	if times >= target {
		verdict = "met"
	}
	fmt.Fprintln(w, "\n| drain | this version | the release | result | target |\n|---|---|---|---|---|")
	fmt.Fprintf(w, "| %d small namespaces | %s | %s | %s | at least %d×: %s |\n", ours.namespaces, ours, release, outcome, target, verdict)
}
