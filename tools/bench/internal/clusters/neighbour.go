package clusters

import (
	"context"
	"errors"
	"fmt"

	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
	"github.com/droverdb/drover/tools/bench/internal/stats"
)

// searchesPerSecond is each neighbour's.
const searchesPerSecond = 100

// neighbourlyMove is a throttled move and as long a quiet stretch, while
// another namespace on each node is searched.
func (s *stage) neighbourlyMove(ctx context.Context) (m sample, err error) {
	set := dataset{name: "neighbour", objects: max(int(3000*s.scale), 20), dimensions: 64}
	var clients [2]*harness.Client
	for i, node := range s.nodes() {
		if s.neighbours[node] == nil {
			key, err := set.importInto(ctx, node, s.newName("neighbour-"))
			if err != nil {
				return m, err
			}
			s.neighbours[node] = node.Client(key)
		}
		clients[i] = s.neighbours[node]
	}
	queries := workload.Seeded(1, 1000, set.dimensions)

	moving, err := searchDuring(ctx, clients, queries, func() error {
		return m.measure(ctx, s.nodes(), func() error { return s.move(ctx, &m, s.throttle) })
	})
	if err != nil {
		return m, err
	}
	quiet, err := searchDuring(ctx, clients, queries, func() error { return rest(ctx, m.Seconds) })
	for side := range m.neighbours {
		m.neighbours[side] = stretches{quiet: quiet[side], moving: moving[side]}
	}
	return m, err
}

// searchDuring asks the two clients in turn, and returns each one's latencies.
func searchDuring(ctx context.Context, clients [2]*harness.Client, queries workload.Dataset, work func() error) (latencies [2]stats.Series, err error) {
	searches, err := underLoad(ctx, 2*searchesPerSecond, func(n int) error {
		found, err := clients[n%2].Nearest(ctx, collection, "", queries[n%len(queries)], 10)
		if err == nil && len(found) == 0 {
			return errors.New("it found nothing")
		}
		return err
	}, work)
	for _, search := range searches {
		if search.err != nil {
			return latencies, errors.Join(err, fmt.Errorf("a neighbour's search: %w", search.err))
		}
		latencies[search.n%2] = append(latencies[search.n%2], stats.Millis(search.wait))
	}
	return latencies, err
}
