package namespacemigration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

const (
	// turnWaitLimit bounds the wait for the destination's turn, which may come after
	// another fence and a removal.
	turnWaitLimit = 30 * time.Second
	// staleAfter is how long a wait for turns may take before its writes get a round of their own.
	staleAfter = 50 * time.Millisecond
)

// TurnRequest asks the destination to keep its removals out of a fence.
type TurnRequest struct {
	Ticket
	// Millis is for how long at most. 0 ends the turn.
	Millis int64 `json:"millis,omitempty"`
}

// turn is what a driver holds around a fence: see package turns.
type turn struct{ here, there bool }

// takeTurn returns once neither cluster is applying a removal, and keeps them out
// until endTurn. It is not ready if a slow request has begun meanwhile.
func (d *driver) takeTurn(ctx context.Context, m *migration.Migration) (ready bool, _ error) {
	began := time.Now()
	// Followers catch up, the fence stands, and then the copy opens.
	limit := askLimit + 2*d.Limits.PauseBudget
	// In one order, or two moves in opposite directions could wait for each other.
	for _, cluster := range slices.Compact(slices.Sorted(slices.Values([]string{d.Self.Cluster, m.Destination.Cluster}))) {
		var err error
		if cluster == d.Self.Cluster {
			d.turn.here, err = true, d.keepRemovalsOut(ctx, m.UID, limit, d.nodesUp(m))
		} else {
			err = d.askForTurn(ctx, m, limit)
		}
		if err != nil {
			return false, fmt.Errorf("wait for the deletions on %s: %w", cluster, err)
		}
	}
	if time.Since(began) < staleAfter {
		return true, nil
	}
	return d.engine.StillReady(ctx, clients{d, m})
}

func (d *driver) askForTurn(ctx context.Context, m *migration.Migration, limit time.Duration) error {
	if d.Peers.Turn == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, turnWaitLimit)
	defer cancel()
	_, err := d.Peers.Turn(ctx, m.Destination, TurnRequest{Ticket: ticketOf(m), Millis: limit.Milliseconds()})
	if d.turn.there = err == nil; errors.Is(err, errors.ErrUnsupported) {
		return nil
	}
	return err
}

// endTurn follows every step. A turn lasts through the one step that opens the copy.
func (d *driver) endTurn(ctx context.Context, stepErr error) {
	if d.turn == (turn{}) {
		return
	}
	m := d.current()
	if stepErr == nil && m != nil && m.Phase == migration.DestinationFinalize {
		return
	}
	d.Turns.EndFence(d.uid)
	// After a commit, the destination ends its turn as it opens.
	if d.turn.there && m != nil && !m.Phase.Committed() {
		ctx, cancel := context.WithTimeout(ctx, askLimit)
		defer cancel()
		_, _ = d.Peers.Turn(ctx, m.Destination, TurnRequest{Ticket: ticketOf(m)}) // Otherwise the turn runs out.
	}
	d.turn = turn{}
}

// keepRemovalsOut also lets the nodes apply the removals that came before.
func (c *Cluster) keepRemovalsOut(ctx context.Context, uid string, limit time.Duration, nodes []fleet.Place) error {
	recent, err := c.Turns.BeginFence(ctx, uid, limit)
	if recent {
		c.awaitApplied(ctx, askLimit, nodes)
	}
	return err
}

// Turn keeps this cluster's removals out of an incoming migration's fence, until
// the copy opens or is discarded. Without an incoming copy it does nothing, and
// the migration's next call is told why.
func (d *Destination) Turn(ctx context.Context, from fleet.Place, request TurnRequest) (None, error) {
	ctx, err := d.Raft.Lead(ctx)
	if err != nil {
		return None{}, err
	}
	r, _ := d.Journal.Records.Get(request.Namespace)
	switch in := r.Incoming; {
	case in == nil || in.Migration.UID != request.UID || in.Discarding:
		return None{}, nil
	case in.Migration.Origin.Cluster != from.Cluster:
		return None{}, fault.Invalid.Errorf("migration %s does not come from %.140q", in.Migration.Name, from.Cluster)
	case request.Run < in.Migration.Run:
		return None{}, errSuperseded
	case request.Millis <= 0:
		d.Turns.EndFence(request.UID)
		return None{}, nil
	default:
		return None{}, d.keepRemovalsOut(ctx, request.UID, time.Duration(request.Millis)*time.Millisecond, []fleet.Place{in.Migration.Destination})
	}
}
