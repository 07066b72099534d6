package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-openapi/strfmt"
	"github.com/stretchr/testify/require"
	"github.com/weaviate/weaviate-go-client/v5/weaviate"
	"github.com/weaviate/weaviate-go-client/v5/weaviate/auth"
	"github.com/weaviate/weaviate-go-client/v5/weaviate/filters"
	"github.com/weaviate/weaviate-go-client/v5/weaviate/grpc"
	"github.com/weaviate/weaviate/entities/models"

	"github.com/droverdb/drover/test/harness"
)

// official is Weaviate's own Go client, twice: its batches use REST unless it
// has a gRPC address.
type official struct{ rest, grpc *weaviate.Client }

func newOfficial(t *testing.T, at *harness.Client) official {
	t.Helper()
	connect := func(config *grpc.Config) *weaviate.Client {
		client, err := weaviate.NewClient(weaviate.Config{
			Host: strings.TrimPrefix(at.URL, "http://"), Scheme: "http", AuthConfig: auth.ApiKey{Value: at.Key}, GrpcConfig: config,
		})
		require.NoError(t, err)
		return client
	}
	return official{rest: connect(nil), grpc: connect(&grpc.Config{Host: at.GRPCAddr})}
}

func batchOne(ctx context.Context, client *weaviate.Client, n int, text string) error {
	results, err := client.Batch().ObjectsBatcher().WithObjects(&models.Object{
		Class: "Doc", ID: strfmt.UUID(harness.ID(n)), Vector: []float32{1, float32(n % 997)}, Properties: harness.Properties{"text": text},
	}).Do(ctx)
	for _, result := range results {
		if result.Result != nil && result.Result.Errors != nil {
			err = errors.Join(err, errors.New(result.Result.Errors.Error[0].Message))
		}
	}
	return err
}

// fresh fails if a read of the counter gives less than had been acknowledged
// before it began.
func fresh(ctx context.Context, acknowledged *atomic.Int64, read func(context.Context) (harness.Properties, error)) error {
	least := acknowledged.Load()
	properties, err := read(ctx)
	if err != nil {
		return err
	}
	var seen int64
	if _, err := fmt.Sscan(fmt.Sprint(properties["text"]), &seen); err != nil || seen < least {
		return fmt.Errorf("stale read: %v, after %d was acknowledged", properties["text"], least)
	}
	return nil
}

func (o official) getCounter(ctx context.Context) (harness.Properties, error) {
	objects, err := o.rest.Data().ObjectsGetter().WithClassName("Doc").WithID(harness.ID(0)).Do(ctx)
	if err != nil {
		return nil, err
	}
	properties, _ := objects[0].Properties.(harness.Properties)
	return properties, nil
}

// searchCounter needs the inverted index and the vector index to have the counter.
func (o official) searchCounter(ctx context.Context) (harness.Properties, error) {
	hits, err := o.grpc.Experimental().Search().WithCollection("Doc").WithProperties("text").
		WithNearVector(o.grpc.GraphQL().NearVectorArgBuilder().WithVector([]float32{1, 0})).
		WithWhere(filters.Where().WithPath([]string{"_id"}).WithOperator(filters.Equal).WithValueText(harness.ID(0))).Do(ctx)
	if err != nil || len(hits) != 1 {
		return nil, errors.Join(err, fmt.Errorf("the search found %d objects", len(hits)))
	}
	return hits[0].Properties, nil
}

func TestOfficialClientNoticesNoneOfTwentyMoves(t *testing.T) {
	t.Parallel()
	const moves = 20
	ctx, key := t.Context(), found(t, east(), "shuttle")
	_, err := east().Client(key).ReplaceObject(ctx, doc("Doc", 0, "0"))
	require.NoError(t, err)
	viaProxy, atOrigin := newOfficial(t, proxy().Client(key)), newOfficial(t, east().Nodes[1].Client(key))

	// Each step is one request. The counter is raised by each way in turn, and read by all.
	var counter atomic.Int64
	writers := []writer{{name: "counter", leavesNothing: true, write: func(n int) error {
		err := []official{viaProxy, atOrigin}[n%2].rest.Data().Updater().WithMerge().WithClassName("Doc").WithID(harness.ID(0)).
			WithProperties(harness.Properties{"text": fmt.Sprint(n)}).Do(ctx)
		if err == nil {
			counter.Store(int64(n))
		}
		return err
	}}}
	for way, client := range map[string]official{"through the proxy": viaProxy, "at the first origin": atOrigin} {
		writers = append(writers,
			writer{name: "reads " + way, leavesNothing: true, write: func(int) error { return fresh(ctx, &counter, client.getCounter) }},
			writer{name: "searches " + way, leavesNothing: true, write: func(int) error { return fresh(ctx, &counter, client.searchCounter) }},
			writer{name: "writes " + way, write: func(n int) error {
				if n%3 > 0 {
					return batchOne(ctx, []*weaviate.Client{client.rest, client.grpc}[n%3-1], n, "writes "+way)
				}
				_, err := client.rest.Data().Creator().WithClassName("Doc").WithID(harness.ID(n)).WithProperties(harness.Properties{"text": "writes " + way}).Do(ctx)
				return err
			}})
	}

	var longestPause float64
	written := race(t, writers, func(awaitSteps func()) {
		for i := range moves {
			longestPause = max(longestPause, move(t, "shuttle", []*harness.Cluster{west(), east()}[i%2]).PauseMillis)
			awaitSteps()
		}
	})

	requireWritten(t, east().Client(key), written)
	require.NoError(t, fresh(ctx, &counter, atOrigin.getCounter))
	t.Logf("%d moves, %d requests, none failed or stale; %d objects written, none lost; longest wait %s, longest pause %.0f ms",
		moves, written.steps, len(written.texts), written.longest.Round(time.Millisecond), longestPause)
}
