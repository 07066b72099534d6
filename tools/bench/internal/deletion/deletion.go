// Package deletion times the deletion of namespaces, from DELETE to 404, on
// Drover and on the stock server, and prints a Markdown table. It runs one
// cluster at a time.
package deletion

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/droverdb/drover/test/harness"
)

// sizes is how big the cases are.
type sizes struct{ nodes, namespaces, users, collections, tenants int }

// Benchmark declares its flags, and returns the run.
func Benchmark(flags *flag.FlagSet) func(context.Context) error {
	nodes := flags.Int("nodes", 3, "nodes in a cluster")
	shrink := flags.Int("shrink", 1, "divide the size of every case by this, from 1 to 10")
	return func(ctx context.Context) error { return run(ctx, *nodes, *shrink) }
}

func run(ctx context.Context, nodes, shrink int) error {
	if shrink < 1 || shrink > 10 {
		return errors.New("-shrink must be from 1 to 10")
	}
	size := sizes{nodes: nodes, namespaces: 100 / shrink, users: 200 / shrink, collections: 30 / shrink, tenants: 1000 / shrink}
	drover, err := measure(ctx, harness.Server, size)
	if err != nil {
		return fmt.Errorf("measure Drover: %w", err)
	}
	stock, err := measure(ctx, harness.Stock, size)
	if err != nil {
		return fmt.Errorf("measure the stock server: %w", err)
	}
	report(os.Stdout, size, drover, stock)
	return nil
}
