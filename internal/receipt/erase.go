package receipt

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// parallelErasures bounds the checks that a leader has running.
	parallelErasures = 4
	// An erasure rests between two checks for a twentieth of the time that this leader has had it, within these limits.
	shortestRest, longestRest = 100 * time.Millisecond, time.Minute
	expireEvery               = 10 * time.Second
)

// Erase starts the erasure of a namespace that has been deleted, and returns once
// that is durable. It never deletes a namespace. Without an id it takes the latest
// deletion of the name, so a request that is sent again means the same one.
func (s *Service) Erase(ctx context.Context, which Selector, by string) (Ref, error) {
	found, err := s.search(ctx, which.Namespace, true)
	if err != nil {
		return Ref{}, err
	}
	if err := found.refuseLiving(which); err != nil {
		return Ref{}, err
	}
	chosen, others, err := found.choose(which)
	if named := which.Cluster; err != nil && named != "" {
		// A cluster also answers for a namespace that has left it, and for one whose own cluster is gone.
		which.Cluster = ""
		if c, rest, _ := found.choose(which); c != nil && (slices.Contains(c.clusters(), named) || !slices.Contains(s.ports.Clusters(), c.Cluster)) {
			chosen, others, err = c, rest, nil
		}
	}
	if err != nil {
		return Ref{}, err
	}
	if chosen.holder != "" && chosen.Erasure.Running() || chosen.Erasure.Confirmed() {
		return chosen.ref(), nil
	}
	if err := found.refuseUnsure(chosen, others, which); err != nil {
		return Ref{}, err
	}
	at := chosen.holder
	if at == "" {
		at = s.ports.Self.Cluster
	}
	if err := s.ports.Require(ctx, at); err != nil {
		return Ref{}, err
	}
	d, erasure := chosen.Deletion, Erasure{By: by, RequestedAt: time.Now().UTC()}
	if d.Erasure != nil {
		erasure.Left = d.Erasure.Left // A place that never confirmed is not forgotten by asking again.
	}
	d.Erasure = &erasure
	_, err = s.calls.Begin(ctx, fleet.Place{Cluster: at}, d)
	return chosen.ref(), err
}

// refuseLiving keeps a request that may mean a living namespace from erasing an earlier one.
func (f *found) refuseLiving(which Selector) error {
	for _, c := range f.candidates {
		if c.livesOn != "" && (which.ID == "" || which.ID == c.id()) {
			return fault.Conflict.Errorf("cluster %s has a namespace %s, so nothing was erased: erase that one with `drover delete %[2]s --erase --cluster %[1]s`, or give the id of an earlier one", c.livesOn, which.Namespace)
		}
	}
	return nil
}

// refuseUnsure erases only what is known to be deleted, and known to be meant.
func (f *found) refuseUnsure(chosen *candidate, others []*candidate, which Selector) error {
	for _, c := range f.candidates {
		if c.livesOn != "" && c.id() == chosen.id() {
			return fault.Conflict.Errorf("namespace %s has been restored on cluster %s, so nothing was erased: erase it with `drover delete %[1]s --erase --cluster %[2]s`", which.Namespace, c.livesOn)
		}
	}
	for cluster, err := range f.silent {
		if !errors.Is(err, errors.ErrUnsupported) { // An older cluster restores nothing.
			return fault.Unavailable.Errorf("cluster %s does not answer, and may have restored %s, so nothing was erased: try again", cluster, which.Namespace)
		}
	}
	switch {
	case chosen.Cluster == "" && chosen.Incarnation == "":
		return fault.NotFound.Errorf("no deletion of %s is on record, and no store has a snapshot of it", which.Namespace)
	case which.ID != "":
		return nil
	case chosen.Cluster == "":
		return fault.Conflict.Errorf("no deletion of %s is on record, and it may live in another fleet that shares a store: if it does not, run `drover erase %[1]s --id %s`", which.Namespace, chosen.id())
	case len(f.unreadable) > 0 && chosen.holder == "":
		return fault.Unavailable.Errorf("store %s cannot be read, and may know of a later deletion of %s: try again, or give the id", f.unreadable[0].Store, which.Namespace)
	}
	if i := slices.IndexFunc(others, func(c *candidate) bool { return c.Cluster != "" && c.Cluster != chosen.Cluster }); i >= 0 && which.Cluster == "" {
		return fault.Conflict.Errorf("clusters %s and %s have each deleted a namespace %s: run `drover erase %[3]s` with --id %s or --id %s", chosen.Cluster, others[i].Cluster, which.Namespace, chosen.id(), others[i].id())
	}
	return nil
}

func (s *Service) begin(ctx context.Context, _ fleet.Place, d Deletion) (struct{}, error) {
	if err := (Question{Subject: d.Subject}).check(); err != nil {
		return struct{}{}, err
	}
	_, err := s.ports.Journal.Receipts.Update(ctx, d.journalKey(), func(r *Record) error {
		if r.Namespace == "" {
			r.Deletion = d
		} else if !r.Erasure.Running() && !r.Erasure.Confirmed() {
			r.Erasure = d.Erasure
		}
		return nil
	})
	return struct{}{}, err
}

// Lead takes this cluster's erasures to their ends, until the term's context ends.
func (s *Service) Lead(ctx context.Context) error {
	type turn struct{ first, next time.Time }
	turns, expired := map[string]turn{}, time.Now()
	for {
		changed, rest := s.ports.Journal.Changed(), expireEvery
		var checks errgroup.Group
		checks.SetLimit(parallelErasures)
		still := map[string]turn{}
		for _, r := range s.records.All() {
			if !r.Erasure.Running() {
				continue
			}
			t, known := turns[r.journalKey()]
			if now := time.Now(); !now.Before(t.next) {
				if !known {
					t.first = now
				}
				t.next = now.Add(min(max(now.Sub(t.first)/20, shortestRest), longestRest))
				checks.Go(func() error { return fault.Contain(func() error { return s.advance(ctx, r) }) })
			}
			still[r.journalKey()], rest = t, min(rest, time.Until(t.next))
		}
		err := checks.Wait()
		if turns = still; time.Since(expired) > expireEvery {
			expired, err = time.Now(), errors.Join(err, s.expireRecords(ctx))
		}
		if err != nil && ctx.Err() == nil {
			s.ports.Logger.WithError(err).Warn("an erasure could not be recorded, and will be tried again")
		}
		if err := event.Wait(ctx, changed, rest); err != nil {
			return err
		}
	}
}

// advance makes one check that erases, and records what it left.
func (s *Service) advance(ctx context.Context, record Record) error {
	all := s.deletions(record.Namespace)
	i := slices.IndexFunc(all, func(d Deletion) bool { return d.key() == record.key() && d.Erasure.Running() })
	if i < 0 || all[i].FinishedAt.IsZero() {
		return nil
	}
	d, erasure := all[i], *all[i].Erasure
	left := s.check(ctx, d, true, nil).leftAfter(erasure.Left, s.ports.Clusters())
	if i := slices.IndexFunc(left, func(i Item) bool { return i.Note == restored }); i >= 0 {
		left = left[i : i+1] // What else there is belongs to a living customer.
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if erasure.Left = bounded(left, maxLeft); !slices.ContainsFunc(left, func(i Item) bool { return !i.Lasting }) {
		erasure.EndedAt = time.Now().UTC()
	} else if slices.EqualFunc(erasure.Left, d.Erasure.Left, func(a, b Item) bool { return compareItems(a, b) == 0 }) {
		return nil
	}
	if d.Erasure = &erasure; !erasure.Running() {
		s.keepEverywhere(ctx, d) // So that whoever sees it end finds its receipt in the stores.
	}
	_, err := s.ports.Journal.Receipts.Update(ctx, d.journalKey(), func(r *Record) error {
		if r.Erasure.Running() && r.Erasure.RequestedAt.Equal(erasure.RequestedAt) {
			r.Deletion = d
		}
		return nil
	})
	if err == nil && !erasure.Running() {
		s.ports.Logger.WithField("namespace", d.Namespace).WithField("confirmed", erasure.Confirmed()).Info("an erasure has ended")
	}
	return err
}

// leftAfter is what keeps an erasure from being confirmed. That includes each place
// that it waited for before, and that is no longer there to be asked.
func (r Receipt) leftAfter(before []Item, listed []string) []Item {
	left := r.left()
	seen := slices.Concat(r.Cleared, left)
	for _, b := range before {
		inStore := b.Node == "" && b.Store != "" && b.Store != snapshot.Local
		silent := slices.ContainsFunc(r.Unchecked, func(i Item) bool {
			return !i.Lasting && i.Cluster == b.Cluster && (i.Kind == Cluster || inStore && i.Kind == Disk)
		})
		gone := b
		switch {
		case inStore && slices.ContainsFunc(seen, func(i Item) bool { return i.Node == "" && i.Store == b.Store }),
			b.Node != "" && slices.ContainsFunc(seen, func(i Item) bool { return i.Cluster == b.Cluster && i.Node == b.Node }),
			b.Cluster == "":
			continue
		case !slices.Contains(listed, b.Cluster):
			gone = unlisted(b.Cluster)
		case !inStore && b.Node == "":
			continue
		case silent:
		case inStore:
			gone = Item{Kind: Store, Cluster: b.Cluster, Store: b.Store, Note: "it was taken out of the settings before it confirmed", Lasting: true}
		case r.Incarnation == "" || slices.ContainsFunc(r.Remaining, func(i Item) bool { return i.Kind == Cluster && i.Cluster == b.Cluster }):
			continue // Only the records of sweeps speak for this node now, and they name one that has left.
		default:
			gone = departed(b.Cluster, b.Node)
		}
		if !slices.ContainsFunc(left, func(i Item) bool { return compareItems(i, gone) == 0 }) {
			left = append(left, gone)
		}
	}
	return left
}
