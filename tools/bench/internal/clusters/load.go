package clusters

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	protocol "github.com/weaviate/weaviate/grpc/generated/protocol/v1"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
	"github.com/droverdb/drover/tools/bench/internal/stats"
)

const (
	writesPerSecond = 200
	// maxInFlight is 20 seconds of writes. A request that has to wait for a
	// place is still timed from when it was due.
	maxInFlight = 4000
	// writerIDs is the number of ids that each writer has to itself.
	writerIDs = 10_000_000
	// margin is how long a load runs before and after what it watches.
	margin = 200 * time.Millisecond
)

// request is the nth of a load. Its wait runs from when it was due.
type request struct {
	n    int
	due  time.Time
	wait time.Duration
	err  error
}

type requests []request

func (all requests) waits() stats.Series {
	return stats.Of(all, func(r request) float64 { return stats.Millis(r.wait) })
}

// slowRequest is a request as samples.json has it.
type slowRequest struct {
	Due    time.Time `json:"due"`
	WaitMs float64   `json:"wait_ms"`
}

// slowest returns the few that waited longest.
func (all requests) slowest() (slow []slowRequest) {
	const few = 20
	sorted := slices.SortedFunc(slices.Values(all), func(a, b request) int { return cmp.Compare(b.wait, a.wait) })
	for _, r := range sorted[:min(len(sorted), few)] {
		slow = append(slow, slowRequest{Due: r.due, WaitMs: stats.Millis(r.wait)})
	}
	return slow
}

// underLoad sends requests on a fixed schedule while work runs, whether or not
// earlier ones have been answered.
func underLoad(ctx context.Context, perSecond int, send func(n int) error, work func() error) (requests, error) {
	var (
		mu      sync.Mutex
		sent    requests
		senders sync.WaitGroup
	)
	working, done := context.WithCancel(ctx)
	began, places := time.Now(), make(chan struct{}, maxInFlight)
	senders.Go(func() {
		for n := 0; working.Err() == nil; n++ {
			due := began.Add(time.Duration(n) * time.Second / time.Duration(perSecond))
			time.Sleep(time.Until(due))
			places <- struct{}{}
			senders.Go(func() {
				err := send(n)
				wait := time.Since(due)
				<-places
				mu.Lock()
				defer mu.Unlock()
				sent = append(sent, request{n: n, due: due, wait: wait, err: err})
			})
		}
	})
	err := event.Wait(ctx, nil, margin)
	if err == nil {
		err = work()
	}
	if err == nil {
		err = event.Wait(ctx, nil, margin)
	}
	done()
	senders.Wait()
	return sent, err
}

// between returns a new vector that lies between two of the examples.
func between(examples workload.Dataset, seed int) []float32 {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	vector, share := slices.Clone(examples[random.IntN(len(examples))]), random.Float32()
	for i, value := range examples[random.IntN(len(examples))] {
		vector[i] += share * (value - vector[i])
	}
	return vector
}

// writeDuring adds objects to the first shard while work runs, all through the
// node that owns it now. It returns the ids that were acknowledged.
func (s *stage) writeDuring(ctx context.Context, m *sample, work func() error) (acknowledged []string, err error) {
	s.serial++
	client, tenant, first := s.owner.Client(s.key), s.set.tenantNames()[0], s.serial*writerIDs
	m.requests, err = underLoad(ctx, writesPerSecond, func(n int) error {
		return client.Batch(ctx, []harness.Object{newObject(tenant, first+n, between(s.examples, first+n))})
	}, work)
	m.Writes, m.WaitMs, m.Slowest = len(m.requests), m.requests.waits().Quantile(1), m.requests.slowest()
	for _, r := range m.requests {
		if r.err == nil {
			acknowledged = append(acknowledged, objectID(first+r.n))
		} else if m.Failed++; m.Failed == 1 {
			m.FirstFailure = r.err.Error()
		}
	}
	return acknowledged, err
}

// countMissing asks for every id, and counts those that are not there.
func (s *stage) countMissing(ctx context.Context, client *harness.Client, ids []string) (missing int, err error) {
	for chunk := range slices.Chunk(ids, 500) {
		found, err := client.SearchIDs(ctx, &protocol.SearchRequest{
			Collection: collection, Tenant: s.set.tenantNames()[0], Limit: uint32(len(chunk)),
			Filters: &protocol.Filters{
				Operator:  protocol.Filters_OPERATOR_CONTAINS_ANY,
				Target:    &protocol.FilterTarget{Target: &protocol.FilterTarget_Property{Property: "_id"}},
				TestValue: &protocol.Filters_ValueTextArray{ValueTextArray: &protocol.TextArray{Values: chunk}},
			},
		})
		if err != nil {
			return 0, err
		}
		for _, id := range chunk {
			if !slices.Contains(found, id) {
				missing++
			}
		}
	}
	return missing, nil
}

// measureLive times work under the writer, and then looks for each
// acknowledged write through a client of the destination.
func (s *stage) measureLive(ctx context.Context, m *sample, to *harness.Node, key string, work func() error) error {
	nodes := []*harness.Node{s.owner, to}
	acknowledged, err := s.writeDuring(ctx, m, func() error { return m.measure(ctx, nodes, work) })
	if err != nil {
		return err
	}
	m.Lost, err = s.countMissing(ctx, to.Client(key), acknowledged)
	return err
}
