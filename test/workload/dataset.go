// Package workload is what tests, the demo and the benchmarks put into a
// namespace: vectors, real or seeded, and a live writer that remembers what was
// acknowledged.
package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/test/harness"
)

// Dataset is a list of vectors of one length.
type Dataset [][]float32

// Seeded returns vectors with values in [-1, 1), the same for the same seed.
func Seeded(seed uint64, count, dimensions int) Dataset {
	random := rand.New(rand.NewPCG(seed, 0))
	vectors := make(Dataset, count)
	for i := range vectors {
		vectors[i] = randomVector(random, dimensions)
	}
	return vectors
}

func randomVector(random *rand.Rand, dimensions int) []float32 {
	vector := make([]float32, dimensions)
	for i := range vector {
		vector[i] = 2*random.Float32() - 1
	}
	return vector
}

// Objects makes an object of each vector, for a harness.Collection. Object n has
// the id harness.ID(n), the number n, and a text that holds the marker.
func (d Dataset) Objects(collection, tenant, marker string) []harness.Object {
	objects := make([]harness.Object, len(d))
	for n, vector := range d {
		objects[n] = harness.Object{
			Collection: collection, Tenant: tenant, ID: harness.ID(n), Vector: vector,
			Properties: harness.Properties{"text": fmt.Sprintf("%s item%d", marker, n), "number": n},
		}
	}
	return objects
}

// Queries returns vectors that each lie halfway between two of the dataset's.
func (d Dataset) Queries(count int) Dataset {
	random := rand.New(rand.NewPCG(uint64(len(d)), 1))
	queries := make(Dataset, count)
	for i := range queries {
		queries[i] = slices.Clone(d[random.IntN(len(d))])
		for j, value := range d[random.IntN(len(d))] {
			queries[i][j] = (queries[i][j] + value) / 2
		}
	}
	return queries
}

// Import writes objects in gRPC batches, two at a time.
func Import(ctx context.Context, client *harness.Client, objects []harness.Object) error {
	batches, ctx := errgroup.WithContext(ctx)
	batches.SetLimit(2)
	for batch := range slices.Chunk(objects, 500) {
		batches.Go(func() error { return client.Batch(ctx, batch) })
	}
	return batches.Wait()
}

// Neighbours returns the ids of the ten objects nearest to each query.
func Neighbours(ctx context.Context, client *harness.Client, collection, tenant string, queries Dataset) ([][]string, error) {
	answers := make([][]string, len(queries))
	for i, query := range queries {
		var err error
		if answers[i], err = client.Nearest(ctx, collection, tenant, query, 10); err != nil {
			return nil, err
		}
	}
	return answers, nil
}
