// Package nodes times a quiet move of one shard between two nodes, by Drover
// and by the host's own replica MOVE, on the same cluster and data.
package nodes

import (
	"context"
	"errors"
	"flag"
	"fmt"

	"github.com/droverdb/drover/tools/bench/internal/stats"
)

// Benchmark declares its flags, and returns the run.
func Benchmark(flags *flag.FlagSet) func(context.Context) error {
	objects := flags.Int("objects", 20_000, "objects in the shard")
	dataset := flags.String("dataset", "", "an IDX file of images, in place of seeded vectors")
	rounds := flags.Int("rounds", 3, "timed moves by each")
	return func(ctx context.Context) error { return run(ctx, *dataset, *objects, *rounds) }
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
		took stats.Series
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
				mover.took = append(mover.took, took.Seconds())
			}
		}
	}

	fmt.Printf("A quiet move of %d objects (%.1f MiB) between two nodes, %d times each\n\n", s.objects, float64(s.bytes)/(1<<20), rounds)
	fmt.Println("| mover | time, s |\n|---|---|")
	for _, mover := range movers {
		fmt.Printf("| %s | %s |\n", mover.name, mover.took)
	}
	fmt.Printf("\nDrover takes %.2f times as long as the host; the target is at most 1.\n", movers[0].took.Median()/movers[1].took.Median())
	return nil
}
