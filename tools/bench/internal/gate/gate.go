// Package gate measures what the gate adds to a search in a namespace that
// is not moving, beside the stock server, and what the front proxy adds, beside
// a bare reverse proxy. It prints Markdown tables.
package gate

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"
)

// Benchmark declares its flags, and returns the run.
func Benchmark(flags *flag.FlagSet) func(context.Context) error {
	objects := flags.Int("objects", 2000, "objects in the collection")
	each := flags.Duration("time", 7*time.Second, "how long to measure each row of the tables")
	bare := flags.String(bareFlag, "", "serve as the bare proxy of this address; the benchmark sets it for its own children")
	return func(ctx context.Context) error {
		if *bare != "" {
			return serveBare(*bare)
		}
		return run(ctx, *objects, *each)
	}
}

func run(ctx context.Context, objects int, each time.Duration) (err error) {
	if objects < limit || each <= 0 {
		return fmt.Errorf("-objects must be %d or more, and -time positive", limit)
	}
	s := new(stage)
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.start(ctx, objects); err != nil {
		return err
	}
	var results []result
	for _, kind := range s.kinds() {
		// Apart, because a server that also gets the proxies' requests stays warmer than its rivals.
		r := result{kind: kind}
		if r.gate, err = s.interleave(ctx, each, kind.ask, stock, control, drover); err != nil {
			return fmt.Errorf("measure the gate on a %s: %w", kind.name, err)
		}
		if r.proxies, err = s.interleave(ctx, each, kind.ask, drover, viaBare, viaProxy); err != nil {
			return fmt.Errorf("measure the proxies on a %s: %w", kind.name, err)
		}
		results = append(results, r)
	}
	report(os.Stdout, objects, results)
	return nil
}
