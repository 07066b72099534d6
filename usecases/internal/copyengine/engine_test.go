package copyengine

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/shardmover"
)

// fake is a source with a shard on each of two nodes, and a sink that holds the second.
type fake struct {
	// delivered says that the first shard has a copy, and complete that the sink calls it so.
	delivered, complete bool
	// catalogLost is how many more rounds find the sink without its catalog.
	catalogLost int
	events      []string
}

func (f *fake) Catalog() (catalog.Catalog, error) {
	return catalog.Catalog{Collections: []catalog.Collection{{Name: "acme:Doc", Shards: []catalog.Shard{
		{Name: "a", Node: "one", Activity: catalog.Open}, {Name: "b", Node: "two", Activity: catalog.Open},
	}}}}, nil
}

func (f *fake) Ship(_ context.Context, node string, order shardmover.Order) (shardmover.Report, error) {
	f.events = append(f.events, fmt.Sprintf("%s ships %v, replay only: %t", node, order.Collections[0].Active, order.ReplayOnly))
	f.delivered = f.delivered || !order.ReplayOnly
	return shardmover.Report{Level: f.delivered, Complete: f.delivered}, nil
}

func (f *fake) SyncCatalog(context.Context, catalog.Catalog, string) (uint64, error) { return 0, nil }
func (f *fake) Holds(s catalog.Shard) bool                                           { return s.Node == "two" }
func (f *fake) CalledComplete() bool                                                 { return f.complete }
func (f *fake) Shipping([]string)                                                    {}
func (f *fake) Shipped(migration.Progress)                                           {}
func (f *fake) Throttling(time.Duration)                                             {}

func (f *fake) HasCatalog(context.Context, string) (bool, error) {
	f.catalogLost--
	return f.catalogLost < 0, nil
}

func (f *fake) MarkIncomplete(context.Context) error {
	f.complete, f.events = false, append(f.events, "marked incomplete")
	return nil
}

func (f *fake) finish(t *testing.T) {
	r, err := (&Engine{Source: f, Sink: f, Observer: f}).Finish(t.Context())
	require.NoError(t, err)
	require.True(t, r.Whole)
}

func TestNoShardIsDeliveredWhileTheCopyIsCalledComplete(t *testing.T) {
	f := &fake{complete: true}
	f.finish(t)
	assert.Equal(t, []string{"one ships [a], replay only: true", "marked incomplete", "one ships [a], replay only: false"}, f.events)
}

func TestTheLastRoundIsOneAfterWhichTheSinkHasTheCatalog(t *testing.T) {
	f := &fake{catalogLost: 2}
	f.finish(t)
	assert.Len(t, f.events, 3)
}
