package namespacemigration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// Discard removes all that a migration made here, and refuses its later calls.
// A copy that has opened is closed only if the origin's operator kept the origin
// and it was never confirmed; otherwise the answer says that it has opened.
func (d *Destination) Discard(ctx context.Context, from fleet.Place, m migration.Migration) (Inspection, error) {
	if err := d.checkArrival(from, &m); err != nil {
		return Inspection{}, err
	}
	return opened(Inspection{}, d.discard(ctx, &m))
}

func (d *Destination) discard(ctx context.Context, m *migration.Migration) error {
	return d.exclusively(ctx, m.Namespace, func(ctx context.Context) error {
		r, err := d.update(ctx, m.Namespace, func(r *custody.Record) error { return condemn(r, m) })
		if err != nil {
			return err
		}
		if in := r.Incoming; in != nil && in.Migration.UID == m.UID && in.Claimed {
			if err := d.removeCopy(ctx, &in.Migration, m.Settled == migration.OriginSide); err != nil {
				return err
			}
		}
		_, err = d.update(ctx, m.Namespace, func(r *custody.Record) error {
			if _, answered := r.Answer(m.UID); !answered || r.Incoming != nil && r.Incoming.Migration.UID == m.UID {
				r.Conclude(custody.Answer{UID: m.UID, At: time.Now()})
			}
			return nil
		})
		return err
	})
}

// condemn marks a migration's copy for removal.
func condemn(r *custody.Record, m *migration.Migration) error {
	arriving := r.Arriving()
	ours := arriving != nil && arriving.UID == m.UID
	if answer, _ := r.Answer(m.UID); answer.Accepted && (!ours || m.Settled != migration.OriginSide) {
		return errOpened
	}
	if !ours {
		return nil
	}
	if r.Incoming == nil {
		r.HandOver(custody.Claim{Incarnation: m.Incarnation, Epoch: m.Epoch + 1, Owner: m.Origin})
		r.Conclude(custody.Answer{UID: m.UID, At: time.Now()})
		r.Incoming = &custody.Incoming{Migration: *arriving, Claimed: true}
	}
	r.Incoming.Discarding = true
	return nil
}

func (d *Destination) removeCopy(ctx context.Context, m *migration.Migration, nodeMayBeLost bool) error {
	// First stop the node, so that no shard is put in place during the cascade.
	// One that is down reads the journal before it takes another.
	_, nodeErr := d.Peers.Release(ctx, m.Destination, ticketOf(m))
	if err := d.purge(ctx, m.Namespace); err != nil {
		return err
	}
	if nodeErr != nil && !nodeMayBeLost && slices.Contains(d.Raft.Nodes(), m.Destination.Node) {
		return fmt.Errorf("node %s has yet to remove its files: %w", m.Destination.Node, nodeErr)
	}
	d.spread(ctx, askLimit, d.members())
	return nil
}

// Settle keeps one side of an arriving migration whose origin is gone for good.
func (d *Destination) Settle(ctx context.Context, _ fleet.Place, a Amendment) (migration.Status, error) {
	ctx, err := d.Raft.Lead(ctx)
	if err != nil {
		return migration.Status{}, err
	}
	records := d.Journal.Records.List()
	i := slices.IndexFunc(records, func(r custody.Record) bool { return r.Arriving() != nil && r.Arriving().Name == a.Name })
	if i < 0 {
		return migration.Status{}, noSuchMigration(a.Name)
	}
	r, m := records[i], *records[i].Arriving()
	asking, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	if _, err := d.Peers.Standing(asking, m.Origin, m.Namespace); err == nil {
		return migration.Status{}, fault.Conflict.Errorf("the origin, %s, answers, so it still decides: try again", m.Origin.Cluster)
	}

	outcome := migration.Completed
	switch {
	case a.Keep == migration.OriginSide && r.Incoming == nil:
		err = fault.Conflict.Errorf("%s has opened %s and may have taken writes, and the origin does not answer: only the destination can be kept", d.Self.Cluster, m.Namespace)
	case a.Keep == migration.OriginSide:
		outcome, m.Error = migration.Failed, "an operator declared the origin lost, and discarded the copy"
		err = d.discard(ctx, &m)
	case r.Incoming == nil:
		_, err = d.Confirm(ctx, m.Origin, ticketOf(&m))
	case !r.Incoming.Armed:
		err = fault.Conflict.Errorf("the copy of %s on %s was never complete, so it cannot be opened: keep the origin to discard it", m.Namespace, d.Self.Cluster)
	default:
		err = d.open(ctx, &m, true)
	}
	if err != nil {
		return migration.Status{}, err
	}
	// The origin's journal cannot record the end, so this cluster's does.
	m.Settled, m.Phase, m.Handover = a.Keep, outcome, migration.Handover{}
	m.Timeline = append(slices.Clone(m.Timeline), migration.Step{Phase: outcome, At: time.Now()})
	_, err = d.Journal.Archive.Update(ctx, m.UID, func(kept *migration.Migration) error {
		*kept = m
		return nil
	})
	return migration.Status{Migration: m}, err
}

// arrivingStatus says what the destination knows, for when the origin is silent.
func arrivingStatus(r custody.Record) migration.Status {
	status := migration.Status{Migration: *r.Arriving()}
	known := "the destination has opened and serves; the origin had committed"
	if in := r.Incoming; in != nil {
		status.Phase, known = migration.Migrating, "the destination is barred, and its copy was never complete"
		if in.Armed {
			known = "the destination is barred; its copy was complete, and may lack the last writes; whether the origin committed is not known"
		}
	}
	status.Conditions = []migration.Condition{{
		Type:    migration.OriginUnreachable,
		Message: fmt.Sprintf("%s does not answer; %s; if it is gone for good, use drover settle", status.Origin.Cluster, known),
	}}
	return status
}

// Reconcile asks the origin of each arriving migration whether it has given the
// move up without being able to say so, and discards the copy if it has.
func (d *Destination) Reconcile(ctx context.Context) error {
	var failed error
	for _, r := range d.Journal.Records.List() {
		m := r.Arriving()
		if m == nil {
			continue
		}
		asking, cancel := context.WithTimeout(ctx, askLimit)
		there, err := d.Peers.Standing(asking, m.Origin, m.Namespace)
		cancel()
		if err != nil {
			continue
		}
		last, tenure := *m, there.Record.Tenure
		reopened := tenure != nil && tenure.Incarnation == m.Incarnation && tenure.Epoch > m.Epoch
		theirs := there.Record.Migration
		abandoned := r.Incoming != nil && theirs != nil && (theirs.UID != m.UID || theirs.Phase == migration.Failed || theirs.Phase == migration.Cancelled)
		if reopened {
			last.Settled = migration.OriginSide
		}
		if reopened || abandoned {
			if err := d.discard(ctx, &last); !errors.Is(err, errOpened) {
				failed = errors.Join(failed, err)
			}
		}
	}
	return failed
}
