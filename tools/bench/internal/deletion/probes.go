package deletion

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/tools/bench/internal/stats"
)

const (
	probeGap         = 25 * time.Millisecond
	neighbourObjects = 2000
	dimensions       = 32
)

// during times a probe in nanoseconds, again and again, while work runs.
func during(ctx context.Context, probe func(context.Context) error, work func() error) (stats.Series, error) {
	var (
		took     stats.Series
		probeErr error
		prober   sync.WaitGroup
	)
	working, done := context.WithCancel(ctx)
	prober.Go(func() {
		for again := true; again && probeErr == nil; again = event.Wait(working, nil, probeGap) == nil {
			start := time.Now()
			probeErr = probe(ctx)
			took = append(took, float64(time.Since(start)))
		}
	})
	err := work()
	done()
	prober.Wait()
	return took, errors.Join(err, probeErr)
}

// writer returns a probe that is one cheap Raft entry.
func (c *cluster) writer(ctx context.Context, namespace string) (func(context.Context) error, error) {
	send := func(ctx context.Context, method string) error {
		return c.leader.Root().Do(ctx, method, "/v1/namespaces/"+namespace, models.Namespace{HomeNode: c.leader.Name}, nil)
	}
	return func(ctx context.Context) error { return send(ctx, http.MethodPut) }, send(ctx, http.MethodPost)
}

// neighbour returns a probe that is another customer's vector search.
func (c *cluster) neighbour(ctx context.Context) (func(context.Context) error, error) {
	owner, err := c.create(ctx, "neighbour", small())
	if err != nil {
		return nil, err
	}
	objects := make([]harness.Object, neighbourObjects)
	for i := range objects {
		objects[i] = harness.Object{Collection: "Doc0", ID: harness.ID(i), Vector: vector(uint64(i))}
	}
	seed := uint64(neighbourObjects)
	return func(ctx context.Context) error {
		seed++
		_, err := owner.Nearest(ctx, "Doc0", "", vector(seed), 10)
		return err
	}, owner.Batch(ctx, objects)
}

func vector(seed uint64) []float32 {
	random := rand.New(rand.NewPCG(seed, 0))
	v := make([]float32, dimensions)
	for i := range v {
		v[i] = random.Float32()
	}
	return v
}
