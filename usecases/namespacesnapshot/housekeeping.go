package namespacesnapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	keepHouseEvery = 10 * time.Second
	sweepEvery     = time.Minute
)

// tidy follows the journal, and frees what no snapshot or restore needs any more.
// So a node that was down when one ended cleans up by itself.
func (n *node) tidy(ctx context.Context) error {
	needed := func(uid string) bool {
		s, _ := n.Snapshots.Get(uid)
		r, _ := n.Restores.Get(uid)
		return s.Phase == snapshot.Capturing || n.copiesHere(r) || n.copying.get(uid) != nil
	}
	if err := n.local().Sweep(ctx); err != nil {
		return err
	}
	for {
		changed, ended := n.Journal.Changed(), n.copying.ended.Next()
		n.releaseCaptures()
		if err := n.Storage.Tidy(needed); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ended:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (n *node) sweepStores(ctx context.Context) {
	for _, r := range fanout.Ask(ctx, slices.Collect(maps.Keys(n.Stores)), 0, func(ctx context.Context, name string) (none, error) {
		return none{}, n.Stores[name].Sweep(ctx)
	}) {
		if r.Err != nil && ctx.Err() == nil {
			n.Logger.WithField("store", r.From).WithError(r.Err).Warn("a store could not be swept, and will be tried again")
		}
	}
}

func (n *node) sweepAfterRemovals(ctx context.Context) error {
	for next := n.removed.Next(); ; n.sweepStores(ctx) {
		select {
		case <-next:
			next = n.removed.Next()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (n *node) sweepRegularly(ctx context.Context) error {
	for event.Wait(ctx, nil, sweepEvery) == nil {
		n.sweepStores(ctx)
	}
	return context.Cause(ctx)
}

// keepHouse forgets work that ended long ago, and finishes what its node cannot.
func (n *node) keepHouse(ctx context.Context) error {
	expired := func(w snapshot.Work) bool { return w.Phase.Ended() && time.Since(w.EndedAt) > n.Limits.Retention }
	for event.Wait(ctx, nil, keepHouseEvery) == nil {
		var err error
		members := n.Raft.Nodes()
		for _, s := range n.Snapshots.List() {
			if expired(s.Work) {
				err = errors.Join(err, n.Snapshots.Delete(ctx, s.UID, func(s snapshot.Snapshot) bool { return expired(s.Work) }))
			} else if !s.Phase.Ended() && len(members) > 0 && !slices.Contains(members, s.Origin.Node) {
				err = errors.Join(err, n.recordSnapshot(ctx, s.UID, s.Phase, func(s *snapshot.Snapshot) {
					s.Error = fmt.Sprintf("node %s, which was making it, has left the cluster", s.Origin)
					undone(&s.Work)
				}))
			}
		}
		for _, r := range n.Restores.List() {
			// One that is no longer in the settings cannot be told.
			r.OldAddresses = slices.DeleteFunc(slices.Clone(r.OldAddresses), func(cluster string) bool { return !slices.Contains(n.Peers.ClusterNames(), cluster) })
			if r.Phase == snapshot.Completed && len(r.OldAddresses) > 0 {
				untold := n.tellOldAddresses(ctx, r)
				err = errors.Join(err, n.recordRestore(ctx, r.UID, r.Phase, func(r *snapshot.Restore) { r.OldAddresses = untold }))
			} else if expired(r.Work) {
				err = errors.Join(err, n.Restores.Delete(ctx, r.UID, func(r snapshot.Restore) bool { return expired(r.Work) }))
			}
		}
		if err != nil && ctx.Err() == nil {
			n.Logger.WithError(err).Warn("records of snapshots and restores could not be tidied, and will be tried again")
		}
	}
	return context.Cause(ctx)
}
