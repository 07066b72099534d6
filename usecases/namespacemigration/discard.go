package namespacemigration

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/custody"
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
	d.Turns.EndFence(m.UID)
	return d.exclusively(ctx, m.Namespace, func(ctx context.Context) error {
		r, err := d.update(ctx, m.Namespace, func(r *custody.Record) error { return condemn(r, m) })
		if err != nil {
			return err
		}
		if r.CopyOf(m.UID) {
			if err := d.removeCopy(ctx, &r.Incoming.Migration, m.Settled == migration.OriginSide); err != nil {
				return err
			}
		}
		_, err = d.update(ctx, m.Namespace, func(r *custody.Record) error {
			if _, answered := r.Answer(m.UID); !answered || r.Incoming != nil && r.Incoming.Migration.UID == m.UID {
				r.Conclude(refusal(m))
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
		r.Conclude(refusal(m))
		r.Incoming = &custody.Incoming{Migration: *arriving, Claimed: true}
	}
	r.Incoming.Armed, r.Incoming.Discarding = false, true
	return nil
}

func refusal(m *migration.Migration) custody.Answer {
	return custody.Answer{UID: m.UID, At: time.Now(), Origin: m.Origin.Cluster}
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
	d.awaitApplied(ctx, askLimit, d.members())
	return nil
}
