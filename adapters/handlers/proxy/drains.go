package proxy

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/usecases/placement"
)

const (
	// drainsEvery is short, because a node may be stopped as soon as its drain has ended.
	drainsEvery = 250 * time.Millisecond
	// drainLinger outlasts a lookup that a lagging node answered with the old home.
	drainLinger = 2 * time.Second
)

// Drains lists a cluster's operations, from the memory of one of its nodes.
type Drains interface {
	Operations(ctx context.Context, cluster string) ([]placement.Operation, error)
}

// drainWatch keeps requests off a node that a drain has emptied. The node would
// pass them on to their shards, but those in flight would break when it stops.
type drainWatch struct {
	drains  Drains
	cluster string
	recheck func(fleet.Place)

	// ended is when each drain was first seen to have ended, by tag.
	ended map[string]time.Time
}

// watchDrains has a watch running for each cluster, for as long as it is listed.
func watchDrains(ctx context.Context, clusters func() []string, drains Drains, recheck func(fleet.Place)) error {
	group, ctx := errgroup.WithContext(ctx)
	stops := map[string]context.CancelFunc{}
	for ctx.Err() == nil {
		listed := clusters()
		for cluster, stop := range stops {
			if !slices.Contains(listed, cluster) {
				stop()
				delete(stops, cluster)
			}
		}
		for _, cluster := range listed {
			if stops[cluster] != nil {
				continue
			}
			watching, stop := context.WithCancel(ctx)
			stops[cluster] = stop
			watch := &drainWatch{drains: drains, cluster: cluster, recheck: recheck}
			group.Go(func() error { return fault.Contain(func() error { return watch.run(watching) }) })
		}
		_ = event.Wait(ctx, nil, drainsEvery) // The loop's condition sees the end.
	}
	return group.Wait()
}

func (w *drainWatch) run(ctx context.Context) error {
	for rest := drainsEvery; event.Wait(ctx, nil, rest) == nil; {
		if rest = drainsEvery; w.look(ctx, time.Now()) != nil {
			rest = surveyEvery // The survey reports a cluster that does not answer.
		}
	}
	return nil
}

func (w *drainWatch) look(ctx context.Context, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	operations, err := w.drains.Operations(ctx, w.cluster)
	if err != nil {
		return err
	}
	ended := map[string]time.Time{}
	for _, o := range operations {
		if o.Kind != placement.Drain {
			continue
		}
		if o.Phase.Ended() {
			ended[o.Tag] = cmp.Or(w.ended[o.Tag], now)
		}
		if !o.Phase.Ended() || now.Sub(ended[o.Tag]) <= drainLinger {
			w.recheck(o.Subject)
		}
	}
	w.ended = ended
	return nil
}
