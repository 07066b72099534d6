// Command benchgate measures what the gate adds to a search in a namespace that
// is not moving, beside the stock server, and what the front proxy adds, beside
// a bare reverse proxy. It prints Markdown tables.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	objects := flag.Int("objects", 2000, "objects in the collection")
	each := flag.Duration("time", 7*time.Second, "how long to measure each row of the tables")
	bare := flag.String(bareFlag, "", "serve as the bare proxy of this address; the benchmark sets it for its own children")
	flag.Parse()
	var err error
	if *bare != "" {
		err = serveBare(*bare)
	} else {
		err = run(*objects, *each)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchgate:", err)
		os.Exit(1)
	}
}

func run(objects int, each time.Duration) (err error) {
	if objects < limit || each <= 0 {
		return fmt.Errorf("-objects must be %d or more, and -time positive", limit)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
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
