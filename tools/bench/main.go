// Command bench measures Drover against its targets, each beside a baseline in
// the same run, and prints Markdown tables. docs/benchmarks.md has the method.
// It needs Linux, for /proc.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/droverdb/drover/tools/bench/internal/clusters"
	"github.com/droverdb/drover/tools/bench/internal/deletion"
	"github.com/droverdb/drover/tools/bench/internal/gate"
	"github.com/droverdb/drover/tools/bench/internal/nodes"
)

func main() {
	benchmarks := map[string]benchmark{
		"all": all, "clusters": clusters.Benchmark, "nodes": nodes.Benchmark, "deletion": deletion.Benchmark, "gate": gate.Benchmark,
	}
	if len(os.Args) < 2 || benchmarks[os.Args[1]] == nil {
		fmt.Fprintln(os.Stderr, "usage: bench all|clusters|nodes|deletion|gate [flags]")
		os.Exit(2)
	}
	flags := flag.NewFlagSet("bench "+os.Args[1], flag.ExitOnError)
	run := benchmarks[os.Args[1]](flags)
	_ = flags.Parse(os.Args[2:]) // It exits on an error.

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}
