package schedule

import (
	"context"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// listEvery finds what other clusters and operators did to a store.
	listEvery = time.Minute
	// restPerListing is how many times as long as a listing took the next one waits.
	restPerListing = 5
	// forgetLimit bounds the removal of failed tries between two listings.
	forgetLimit = 30 * time.Second
)

// List keeps the worker's knowledge of the stores current. While no namespace has a
// schedule, it lists nothing.
func (w *Worker) List(ctx context.Context) error {
	var version uint64
	for next := time.Now(); ; {
		if err := w.awaitListing(ctx, version, next); err != nil {
			return err
		}
		version = w.Work.Since(version).Version
		began := time.Now()
		all, unreachable, err := w.Snapshots.List(ctx, snapshot.Filter{})
		if err != nil {
			return err
		}
		rest := min(max(restPerListing*time.Since(began), shortestRest), listEvery)
		w.noteListing(all, len(unreachable) == 0, began)
		w.forget(ctx, retried(all, w.Cluster))
		if next = began.Add(listEvery); event.Wait(ctx, nil, rest) != nil {
			return context.Cause(ctx)
		}
	}
}

// awaitListing returns once there is a schedule, and it is new, or the journal's
// snapshots have changed since a version, or a time has come.
func (w *Worker) awaitListing(ctx context.Context, version uint64, until time.Time) error {
	for {
		looked := w.looked.Next() // Take looks after every change of the journal.
		w.mu.Lock()
		scheduled, fresh := len(w.tracked) > 0, w.addedAt.After(w.listedAt)
		w.mu.Unlock()
		limit := idleRest
		if scheduled {
			if limit = time.Until(until); fresh || limit <= 0 || w.Work.Since(version).Version != version {
				return nil
			}
		}
		if err := event.Wait(ctx, looked, limit); err != nil {
			return err
		}
	}
}

// noteListing takes it that what is missing from a listing that is not whole is still there.
func (w *Worker) noteListing(all []snapshot.Snapshot, whole bool, began time.Time) {
	latest := LatestOf(all)
	defer w.news.Fire()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !whole {
		for _, t := range w.tracked {
			latest.remember(t.series(), w.latest[t.series()])
		}
	}
	w.latest, w.listedAt = latest, began
}

// retried returns a cluster's scheduled snapshots that failed and have been tried again,
// so that a schedule which keeps failing does not fill the journal. A failed one that never
// ended is a store's entry which cannot be read here, as without its key, and it stays.
func retried(all []snapshot.Snapshot, cluster string) (failed []snapshot.Snapshot) {
	tried := map[series]time.Time{}
	for _, s := range all {
		if s.Scheduled && s.Phase.Ended() {
			tried[seriesOf(s.Info)] = later(tried[seriesOf(s.Info)], s.CreatedAt)
		}
	}
	for _, s := range all {
		if s.Scheduled && s.Phase == snapshot.Failed && !s.EndedAt.IsZero() && s.Origin.Cluster == cluster && s.CreatedAt.Before(tried[seriesOf(s.Info)]) {
			failed = append(failed, s)
		}
	}
	return failed
}

func (w *Worker) forget(term context.Context, failed []snapshot.Snapshot) {
	ctx, cancel := context.WithTimeout(term, forgetLimit)
	defer cancel()
	for _, s := range failed {
		if _, err := w.Snapshots.Delete(ctx, s.Name+"."+s.UID); ctx.Err() != nil {
			return
		} else if err != nil && fault.KindOf(err) != fault.NotFound {
			w.Logger.WithField("snapshot", s.Name).WithError(err).Warn("the record of a failed snapshot could not be removed, and will be tried again")
		}
	}
}
