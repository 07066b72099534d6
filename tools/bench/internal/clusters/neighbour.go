package clusters

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/migration"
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
	m.Slowest = moving[1].slowest()
	quiet, err := searchDuring(ctx, clients, queries, func() error { return rest(ctx, m.Seconds) })
	for side := range m.neighbours {
		m.neighbours[side] = stretches{quiet: quiet[side].waits(), moving: moving[side].waits()}
		for _, search := range moving[side] {
			part := &m.neighbours[side].parts[m.partAt(search.due)]
			*part = append(*part, stats.Millis(search.wait))
		}
	}
	return m, err
}

// moveParts tell where in a move the slow searches were.
var moveParts = [...]string{"while the files travel", "in the load and verification", "in the cutover and purge"}

func (m sample) partAt(at time.Time) int {
	began := slices.IndexFunc(m.Timeline, func(step migration.Step) bool { return step.Phase == migration.Migrating })
	switch since := at.Sub(m.Timeline[began].At).Seconds(); {
	case since < m.Sent:
		return 0
	case since < m.Verified:
		return 1
	}
	return 2
}

func judgeNeighbour(side int, times float64) func([]samples) (string, bool) {
	return func(of []samples) (string, bool) {
		var all stretches
		for _, s := range of[0] {
			own := s.neighbours[side]
			all.quiet, all.moving = append(all.quiet, own.quiet...), append(all.moving, own.moving...)
			for i := range all.parts {
				all.parts[i] = append(all.parts[i], own.parts[i]...)
			}
		}
		quiet, moving := all.quiet.Quantile(0.99), all.moving.Quantile(0.99)
		var where []string
		for i, part := range all.parts {
			slow := slices.DeleteFunc(slices.Clone(part), func(wait float64) bool { return wait <= times*quiet })
			where = append(where, fmt.Sprintf("%d of %d %s (longest %s ms)", len(slow), len(part), moveParts[i], stats.Number(part.Quantile(1))))
		}
		return fmt.Sprintf("%s times: %s ms against %s ms, over %d and %d searches. Slower than the target: %s",
			stats.Number(moving/quiet), stats.Number(moving), stats.Number(quiet), len(all.moving), len(all.quiet), strings.Join(where, ", ")), moving <= times*quiet
	}
}

// searchDuring asks the two clients in turn, and returns each one's searches.
func searchDuring(ctx context.Context, clients [2]*harness.Client, queries workload.Dataset, work func() error) (each [2]requests, err error) {
	searches, err := underLoad(ctx, 2*searchesPerSecond, func(n int) error {
		found, err := clients[n%2].Nearest(ctx, collection, "", queries[n%len(queries)], 10)
		if err == nil && len(found) == 0 {
			return errors.New("it found nothing")
		}
		return err
	}, work)
	for _, search := range searches {
		if search.err != nil {
			return each, errors.Join(err, fmt.Errorf("a neighbour's search: %w", search.err))
		}
		each[search.n%2] = append(each[search.n%2], search)
	}
	return each, err
}
