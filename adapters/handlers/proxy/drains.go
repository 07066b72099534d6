package proxy

import (
	"cmp"
	"context"
	"time"

	"github.com/droverdb/drover/entities/event"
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
