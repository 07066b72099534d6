package main

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"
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
			took := make([]float64, block)
			for i := range took {
				sent := time.Now()
				if err := ask(ctx, s.ways[w], len(all)*block+i); err != nil {
					return nil, err
				}
				took[i] = float64(time.Since(sent)) / float64(time.Microsecond)
			}
			medians[w] = summarize(took).median
		}
		all = append(all, medians)
	}
	return all[warmUp:], nil
}

func (all rounds) summarize(figure func(round) float64) summary {
	values := make([]float64, len(all))
	for i, r := range all {
		values[i] = figure(r)
	}
	return summarize(values)
}

// summary is a median with its spread.
type summary struct {
	median float64
	// quartiles enclose the middle half of the values.
	quartiles [2]float64
	// interval is the median's own 95% confidence interval, by ranks.
	interval [2]float64
}

func summarize(values []float64) summary {
	sorted := slices.Sorted(slices.Values(values))
	at := func(quantile float64) float64 {
		return sorted[int(math.Round(min(max(quantile, 0), 1)*float64(len(sorted)-1)))]
	}
	reach := 0.98 / math.Sqrt(float64(len(sorted)))
	return summary{median: at(0.5), quartiles: [2]float64{at(0.25), at(0.75)}, interval: [2]float64{at(0.5 - reach), at(0.5 + reach)}}
}
