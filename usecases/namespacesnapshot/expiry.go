package namespacesnapshot

import (
	"context"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// The stores are listed when a snapshot is known to be due, but no sooner than
	// expireSoonest after the last time, and no later than expireLatest.
	expireSoonest = 2 * time.Second
	expireLatest  = time.Minute
)

// expire removes the snapshots whose time is over: this cluster's local ones, and
// any in its stores, since the cluster that took one may be gone.
func (n *node) expire(ctx context.Context) error {
	last := time.Now()
	for due := last.Add(expireSoonest); ; {
		next := n.Journal.Changed()
		for _, s := range n.Snapshots.List() {
			if s.KeepFor > 0 && !s.Phase.Ended() && s.ExpiresAt().Before(due) {
				due = s.ExpiresAt()
			}
		}
		if wait := max(time.Until(due), time.Until(last.Add(expireSoonest))); wait > 0 {
			if err := event.Wait(ctx, next, wait); err != nil {
				return err
			}
			continue
		}
		due, last = n.removeExpired(ctx), time.Now()
	}
}

// removeExpired returns when to look again.
func (n *node) removeExpired(ctx context.Context) (due time.Time) {
	found, _ := n.gather(ctx, nil, "", "")
	expired, due := expiredAt(found, time.Now())
	if len(expired) == 0 {
		return due
	}
	restores, _ := service{n}.gatherRestores(ctx, "")
	for _, s := range expired {
		if checkUnread(s.Info, restores) != nil {
			continue
		}
		entry := n.Logger.WithField("snapshot", s.Name).WithField("namespace", s.Namespace).WithField("store", s.Store)
		if err := n.discard(ctx, s); err != nil {
			entry.WithError(err).Warn("an expired snapshot could not be removed, and will be tried again")
		} else {
			entry.Info("an expired snapshot was removed")
		}
	}
	return due
}

// expiredAt takes snapshots, newest first. It spares a namespace's last good
// scheduled one in each store, and whatever this node cannot read.
func expiredAt(found []located, now time.Time) (expired []located, due time.Time) {
	due = now.Add(expireLatest)
	scheduled := map[[2]string]bool{}
	for _, s := range slices.DeleteFunc(found, func(s located) bool { return s.KeepFor == 0 || s.Phase.Ended() && s.Phase != snapshot.Completed }) {
		completed, series := s.Phase == snapshot.Completed, [2]string{s.Store, s.Incarnation}
		switch {
		case completed && s.Scheduled && !scheduled[series]:
			scheduled[series] = true
		case completed && !s.ExpiresAt().After(now):
			expired = append(expired, s)
		case s.ExpiresAt().Before(due):
			due = s.ExpiresAt()
		}
	}
	return expired, due
}
