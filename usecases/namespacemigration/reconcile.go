package namespacemigration

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/contained"
	"github.com/droverdb/drover/usecases/ownership"
)

// parallelReconciles keeps a cluster that is away from delaying the others.
const parallelReconciles = 16

// fate is what an origin's journal says of a migration that its destination
// has not finished with.
type fate int

const (
	// undecided: the origin still drives it.
	undecided fate = iota
	// handedOver: the origin will never serve its copy again.
	handedOver
	// abandoned: the origin has kept the namespace.
	abandoned
	// unknown: the origin has no record that bears on it, as after the loss of its
	// disks. The copy may be the only one, so an operator decides.
	unknown
)

// fateOf judges the arriving migration of a destination's record.
func fateOf(here custody.Record, origin Standing) fate {
	m, opened := here.Arriving(), here.Incoming == nil
	if theirs := origin.Record.Started(m.UID); theirs != nil {
		switch {
		case theirs.Phase == migration.Failed || theirs.Phase == migration.Cancelled:
			return abandoned
		case opened && (theirs.Phase == migration.OriginCleanup || theirs.Phase == migration.Completed):
			return handedOver
		case theirs.Active():
			return undecided
		}
		return unknown
	}
	// The migration has ended, and been forgotten. What never expires is left.
	held, _ := origin.Record.Pointer(m.Incarnation)
	if t := origin.Record.Tenure; t != nil && t.Incarnation == m.Incarnation {
		held = custody.Claim{Incarnation: t.Incarnation, Epoch: t.Epoch, Owner: m.Origin}
	}
	stayed := held.Epoch == m.Epoch-1 && held.Owner == m.Origin
	wentElsewhere := held.Epoch == m.Epoch && held.Owner.Cluster != m.Destination.Cluster
	switch {
	case held.Epoch > m.Epoch:
		return abandoned
	case opened:
		// An origin reopens only under a later epoch.
		return handedOver
	case stayed || wentElsewhere:
		return abandoned
	}
	return unknown
}

// Reconcile finishes the migrations that ended while one side was away, from
// both ends: it asks the origin of each that is arriving, and tells the other
// side of each that ended here without it.
func (d *Destination) Reconcile(ctx context.Context) error {
	var group errgroup.Group
	group.SetLimit(parallelReconciles)
	for _, r := range d.unfinished() {
		if r.Arriving() != nil {
			contained.Go(&group, func() error { return d.askOrigin(ctx, r) })
		}
		for _, m := range r.Unannounced {
			contained.Go(&group, func() error { return d.announce(ctx, r, &m) })
		}
	}
	return group.Wait()
}

func (d *Destination) askOrigin(ctx context.Context, r custody.Record) error {
	m := *r.Arriving()
	verdict := unknown
	there, silence := d.standing(ctx, m.Origin, m.Namespace)
	if silence == nil {
		verdict = d.judge(ctx, r, there)
	}
	// A removal that was begun is finished, unless the origin is about to ask again.
	interrupted := r.Incoming != nil && r.Incoming.Discarding && (verdict != undecided || there.Record.Migration.Undo == nil)
	var err error
	switch {
	case verdict == abandoned || interrupted:
		m.Settled = migration.OriginSide
		err = d.discard(ctx, &m)
	case verdict == handedOver:
		_, err = d.Confirm(ctx, m.Origin, ticketOf(&m))
	}
	if _, isWaiting := errors.AsType[*waiting](err); isWaiting || errors.Is(err, errOpened) {
		return nil
	}
	return err
}

// judge is fateOf, with what else can decide a migration that the origin's record lacks.
func (d *Destination) judge(ctx context.Context, r custody.Record, origin Standing) fate {
	verdict, m := fateOf(r, origin), r.Arriving()
	if verdict != unknown {
		return verdict
	}
	if c, err := d.Catalogs.Read(m.Namespace); !r.Incoming.Claimed || err == nil && !r.Incoming.Armed && len(c.Collections)+len(c.Users) == 0 {
		return abandoned // There is nothing to lose, as after a call that came late.
	}
	// An origin of an earlier release has only its archive to remember by.
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	listings, _ := d.Peers.Migrations(ctx, m.Origin, Query{Name: m.Name})
	if slices.ContainsFunc(listings, func(l Listing) bool {
		return l.Status.UID == m.UID && (l.Status.Phase == migration.Failed || l.Status.Phase == migration.Cancelled)
	}) {
		return abandoned
	}
	return unknown
}

// announce tells those who missed a migration's end, and then forgets it. One
// that is still away is no error.
func (c *Cluster) announce(ctx context.Context, r custody.Record, m *migration.Migration) error {
	telling, cancel := context.WithTimeout(ctx, cascadeWait+askLimit)
	defer cancel()
	if !endingOf(m).announce(telling, c, r, m) {
		return nil
	}
	_, err := c.update(ctx, m.Namespace, func(r *custody.Record) error {
		r.Unannounced = slices.DeleteFunc(slices.Clone(r.Unannounced), func(o migration.Migration) bool { return o.UID == m.UID })
		return nil
	})
	return err
}

// NewFollower returns the follower of a registry, on a cluster's ports.
func NewFollower(c *Cluster, registry *ownership.Registry) *ownership.Follower {
	return ownership.NewFollower(ownership.FollowerPorts{
		Records: c.Journal.Records, Changed: c.Journal.Changed, Barrier: c.Raft.Barrier, InTouch: c.Raft.InTouch, StillOurs: c.stillOurs,
	}, registry)
}

func (c *Cluster) stillOurs(ctx context.Context, r custody.Record) bool {
	m := r.Contested()
	if m == nil {
		return true
	}
	if m.Origin.Cluster == c.Self.Cluster {
		// The origin owns until it is told otherwise, so silence opens it.
		there, err := c.standing(ctx, m.Destination, m.Namespace)
		answer, _ := there.Record.Answer(m.UID)
		return err != nil || !answer.Accepted || m.Settled == migration.OriginSide
	}
	there, err := c.standing(ctx, m.Origin, m.Namespace)
	if err != nil {
		return false
	}
	if theirs := there.Record.Started(m.UID); theirs != nil {
		return theirs.Phase.Committed() && theirs.Settled != migration.OriginSide
	}
	return r.Incoming == nil && fateOf(r, there) == handedOver
}
