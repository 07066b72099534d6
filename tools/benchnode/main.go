// Command benchnode times a quiet move of one shard between two nodes, by Drover
// and by the host's own replica MOVE, on the same cluster and data.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"time"
)

func main() {
	objects := flag.Int("objects", 20_000, "objects in the shard")
	dataset := flag.String("dataset", "", "an IDX file of images, in place of seeded vectors")
	rounds := flag.Int("rounds", 3, "timed moves by each")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *dataset, *objects, *rounds)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "benchnode:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, dataset string, objects, rounds int) (err error) {
	if objects < 1 || rounds < 1 {
		return errors.New("-objects and -rounds must be 1 or more")
	}
	s, err := newStage(ctx, dataset, objects)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.fleet.Close()) }()

	movers := []struct {
		name string
		move func(ctx context.Context, from, to string) error
		took []time.Duration
	}{{name: "Drover", move: s.byDrover}, {name: "replica MOVE", move: s.byHost}}
	// Round 0 is not timed: its first move flushes what the import left in memory.
	// The order changes every round, so that each mover goes both ways.
	for round := range rounds + 1 {
		for turn := range movers {
			mover := &movers[(round+turn)%len(movers)]
			took, err := s.time(ctx, mover.move)
			if err != nil {
				return fmt.Errorf("%s: %w", mover.name, err)
			}
			if round > 0 {
				mover.took = append(mover.took, took)
			}
		}
	}

	fmt.Printf("A quiet move of %d objects (%.1f MiB) between two nodes, %d times each\n\n", s.objects, float64(s.bytes)/(1<<20), rounds)
	fmt.Println("| mover | median | fastest | slowest |\n|---|---|---|---|")
	var medians []float64
	for _, mover := range movers {
		slices.Sort(mover.took)
		medians = append(medians, (mover.took[(rounds-1)/2]+mover.took[rounds/2]).Seconds()/2)
		fmt.Printf("| %s | %.2f s | %.2f s | %.2f s |\n", mover.name, medians[len(medians)-1], mover.took[0].Seconds(), mover.took[rounds-1].Seconds())
	}
	fmt.Printf("\nDrover takes %.2f times as long as the host; the target is at most 1.\n", medians[0]/medians[1])
	return nil
}
