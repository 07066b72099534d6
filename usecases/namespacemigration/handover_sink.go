package namespacemigration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/internal/copyengine"
)

// clusterSink is the copy on another cluster. After a whole round it is armed:
// the destination records that an operator may open it without the origin.
type clusterSink struct {
	*driver
	m *migration.Migration
	// synced is the destination's state after the last change that this driver made.
	synced Inspection
	// mayBeArmed says that the copy is armed, or that a call which arms it may still arrive.
	mayBeArmed bool
	// armSent says that this driver has made such a call since it last disarmed.
	armSent bool
	// mustDisarm holds until the destination has recorded that the copy is not whole.
	mustDisarm bool
	// unarmed is what the destination said in the last round.
	unarmed bool
	// serial has the run in its upper half, so that it rises across leaders.
	serial uint64
}

func (s *clusterSink) Holds(catalog.Shard) bool { return false }

func (s *clusterSink) CalledComplete() bool { return s.mayBeArmed && !s.mustDisarm || s.ready() }

func (s *clusterSink) MarkIncomplete(ctx context.Context) error {
	s.armed, s.mustDisarm = nil, s.mayBeArmed
	return s.leaveReady(ctx)
}

func (s *clusterSink) SyncCatalog(ctx context.Context, c catalog.Catalog, digest string) (uint64, error) {
	if digest != s.synced.Digest {
		if err := s.beforeChange(ctx, c, digest); err != nil {
			return 0, err
		}
	} else if !s.mustDisarm {
		return s.synced.Index, nil
	}
	s.Raft.Announce()
	s.synced = Inspection{}
	call := CatalogSync{Ticket: ticketOf(s.m), Catalog: c}
	if s.mustDisarm {
		s.serial++
		call.Disarm = s.serial
	}
	there, err := inspected(s.Peers.Level(ctx, s.m.Destination, call))
	if err != nil && s.mustDisarm {
		// The destination may have dropped a collection before it failed.
		err = errors.Join(err, s.leaveReady(ctx))
	}
	if err != nil {
		return 0, err
	}
	// That call has shut out earlier drivers, so only this one's calls can still arm the copy.
	if s.mustDisarm || there.Unarmed && !s.armSent {
		s.mayBeArmed, s.armSent, s.mustDisarm = false, false, false
	}
	if there.Digest != digest {
		return 0, errors.New("the destination's schema, users or roles differ from the origin's after they were copied")
	}
	s.synced = there
	return there.Index, nil
}

// beforeChange withdraws what a change of the catalog is about to make untrue.
func (s *clusterSink) beforeChange(ctx context.Context, c catalog.Catalog, digest string) (err error) {
	outdated := s.armSent
	if s.armed != nil {
		outdated, err = s.outdateArmed(ctx, c)
	} else if s.ready() {
		// As after a takeover: only the destination knows what it has.
		var there Inspection
		if there, err = s.inspect(ctx); err == nil && there.Digest != digest {
			err = s.leaveReady(ctx)
		}
	}
	if err == nil && outdated {
		s.mustDisarm = s.mayBeArmed
	}
	return err
}

func (s *clusterSink) HasCatalog(ctx context.Context, digest string) (bool, error) {
	there, err := s.inspect(ctx)
	if err != nil {
		return false, err
	}
	if there.Digest != digest {
		s.synced = Inspection{}
	}
	if s.unarmed = there.Unarmed; s.unarmed {
		s.armed = nil
	}
	return there.Digest == digest, nil
}

func (s *clusterSink) inspect(ctx context.Context) (Inspection, error) {
	return inspected(s.Peers.Inspect(ctx, s.m.Destination, ticketOf(s.m)))
}

func inspected(there Inspection, err error) (Inspection, error) {
	if err != nil {
		return there, fmt.Errorf("the destination: %w", err)
	}
	if there.Opened {
		return there, errOpened
	}
	return there, nil
}

func (s *clusterSink) arm(ctx context.Context, m *migration.Migration, last copyengine.Round) error {
	if !last.Whole && !s.unarmed {
		return nil // An earlier release would arm the copy, whatever the call says.
	}
	// A node that does not answer only makes the first use of a key slower.
	verifiers := map[string]catalog.Verifier{}
	for _, r := range s.Peers.Verifiers.all(ctx, s.nodesUp(m), 0, ticketOf(m)) {
		for _, verifier := range r.Value {
			verifiers[verifier.User+" "+verifier.Hash] = verifier
		}
	}
	s.serial++
	call := Arming{Migration: *m, Verifiers: slices.Collect(maps.Values(verifiers)), Serial: s.serial, WarmOnly: !last.Whole}
	call.Migration.Handover, call.Migration.Progress = handoverOf(last), last.Progress
	if last.Whole {
		s.mayBeArmed, s.armSent = true, true
	}
	if _, err := s.Peers.Arm(ctx, m.Destination, call); err != nil {
		return fmt.Errorf("ready %s: %w", m.Destination.Cluster, err)
	}
	return nil
}
