package gate

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/droverdb/drover/tools/bench/internal/stats"
)

const (
	// block is the number of requests that one way gets in a row.
	block = 9
	// warmUp rounds are not counted, and leastRounds always are.
	warmUp      = 20
	leastRounds = 30
)

// round is the median of one block for each way taken, in microseconds. All its blocks
// have the same requests, and run within milliseconds of each other, so that
// what disturbs one disturbs the others.
type round [wayCount]float64

type rounds []round

// interleave sends one request at a time. Each round takes the ways in a new order.
func (s *stage) interleave(ctx context.Context, length time.Duration, ask request, ways ...way) (rounds, error) {
	var all rounds
	random := rand.New(rand.NewPCG(1, 0))
	for began := time.Now(); len(all) < warmUp+leastRounds || time.Since(began) < length; {
		var medians round
		random.Shuffle(len(ways), func(i, j int) { ways[i], ways[j] = ways[j], ways[i] })
		for _, w := range ways {
			took := make(stats.Series, block)
			for i := range took {
				sent := time.Now()
				if err := ask(ctx, s.ways[w], len(all)*block+i); err != nil {
					return nil, err
				}
				took[i] = float64(time.Since(sent)) / float64(time.Microsecond)
			}
			medians[w] = took.Median()
		}
		all = append(all, medians)
	}
	return all[warmUp:], nil
}
