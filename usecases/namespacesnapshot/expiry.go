package namespacesnapshot

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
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

// expireLocal is each node's work, so that nobody is asked while nothing is due.
func (n *node) expireLocal(ctx context.Context) error {
	return n.expire(ctx, func() []located {
		here, _ := n.list(ctx, n.Self, "") // What cannot be listed stays.
		return withRecords(merge(nil, here.Local), here.Journalled)
	})
}

// expireStored is the leader's, for any cluster's snapshots: the one that took them may be gone.
func (n *node) expireStored(ctx context.Context) error {
	return n.expire(ctx, func() []located {
		entries, _ := n.askStores(ctx, "", "")
		found := withRecords(merge(nil, entries), n.Snapshots.List())
		if expired, _ := expiredAt(found, time.Now()); len(expired) == 0 {
			return found
		}
		// After the stores, so that an entry without a record is there to stay.
		silent := n.otherClusters()
		for _, r := range askAll(ctx, n.calls.List, leadersOf(silent), askLimit, "") {
			if found = withRecords(found, r.Value.Journalled); r.Err == nil || errors.Is(r.Err, errors.ErrUnsupported) {
				silent = slices.DeleteFunc(silent, func(cluster string) bool { return cluster == r.From.Cluster })
			}
		}
		return withoutNewestOf(found, silent)
	})
}

// withRecords gives stored snapshots the phase that a journal has for them. One that
// is whole in its store can still be cancelled, and so cannot take an older one's place.
func withRecords(found []located, records []snapshot.Snapshot) []located {
	phases := map[string]snapshot.Phase{}
	for _, s := range records {
		phases[s.UID] = s.Phase
	}
	for i, s := range found {
		found[i].Phase = cmp.Or(phases[s.UID], s.Phase)
	}
	return found
}

// withoutNewestOf leaves out each namespace's newest scheduled snapshot in a store,
// if the cluster that took it cannot be asked whether it has completed.
func withoutNewestOf(found []located, silent []string) []located {
	seen := map[[2]string]bool{}
	return slices.DeleteFunc(found, func(s located) bool {
		series := [2]string{s.Store, s.Incarnation}
		if !s.Scheduled || s.Phase != snapshot.Completed || seen[series] {
			return false
		}
		seen[series] = true
		return slices.Contains(silent, s.Origin.Cluster)
	})
}

// expire removes those of a list whose time is over, and those that are left over.
func (n *node) expire(ctx context.Context, list func() []located) error {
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
		due, last = n.removeExpired(ctx, list()), time.Now()
	}
}

// removeExpired returns when to look again.
func (n *node) removeExpired(ctx context.Context, found []located) (due time.Time) {
	expired, due := expiredAt(found, time.Now())
	if expired = n.outsideGrace(ctx, expired); len(expired) == 0 && !slices.ContainsFunc(found, mayBeLeftOver) {
		return due
	}
	restores, _ := service{n}.gatherRestores(ctx, "")
	for _, s := range append(expired, leftOver(found, restores)...) {
		if checkUnread(s.Info, restores) != nil {
			continue
		}
		entry := n.Logger.WithField("snapshot", s.Name).WithField("namespace", s.Namespace).WithField("store", s.Store)
		if err := n.discard(ctx, s); err != nil {
			entry.WithError(err).Warn("a snapshot that has expired or was left over could not be removed, and will be tried again")
		} else {
			entry.Info("a snapshot that has expired or was left over was removed")
		}
	}
	return due
}

// mayBeLeftOver accepts what a store still has of a cancelled snapshot, and what is named as a clone's own.
func mayBeLeftOver(s located) bool {
	return s.Phase == snapshot.Cancelled || (s.Phase == snapshot.Completed || s.IsDamaged()) && s.Store == snapshot.Local && strings.HasPrefix(s.Name, clonePrefix)
}

// leftOver returns the snapshots that a cancel or a clone's end could not remove.
func leftOver(found []located, restores []snapshot.Restore) []located {
	return slices.DeleteFunc(slices.Clone(found), func(s located) bool {
		ended := func(r snapshot.Restore) bool { return isClone(r) && r.Source.Name == s.Name && r.Phase.Ended() }
		return !mayBeLeftOver(s) || s.Phase != snapshot.Cancelled && !slices.ContainsFunc(restores, ended)
	})
}

// expiredAt takes snapshots, newest first. It spares a namespace's last good
// scheduled one in each store, any later scheduled one that is damaged, since that
// may be all there is, and whatever else this node cannot read.
func expiredAt(found []located, now time.Time) (expired []located, due time.Time) {
	due = now.Add(expireLatest)
	scheduled := map[[2]string]bool{}
	for _, s := range found {
		series, good := [2]string{s.Store, s.Incarnation}, s.Phase == snapshot.Completed
		switch stored := good || s.IsDamaged(); {
		case s.KeepFor == 0 || !stored && s.Phase.Ended():
		case stored && s.Scheduled && !scheduled[series]:
			scheduled[series] = good
		case stored && !s.ExpiresAt().After(now):
			expired = append(expired, s)
		case s.ExpiresAt().Before(due):
			due = s.ExpiresAt()
		}
	}
	return expired, due
}
