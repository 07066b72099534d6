package namespacemigration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// Destination answers, on a cluster's leader, the migrations that come to it.
// It decides nothing by itself: it opens on the origin's commit, and discards
// on the origin's word.
type Destination struct {
	*Cluster
	drained func(node string) bool
	owing   func(namespace string) []string

	mu sync.Mutex
	// busy has, for each namespace that a call is working on, the end of that call.
	busy map[string]chan struct{}
}

// NewDestination returns a destination. drained reports a node that takes no
// new namespaces. owing names the nodes that may still have files of a deleted
// namespace of that name.
func NewDestination(cluster *Cluster, drained func(node string) bool, owing func(namespace string) []string) *Destination {
	return &Destination{Cluster: cluster, drained: drained, owing: owing, busy: map[string]chan struct{}{}}
}

// exclusively runs work as this term's leader, while no other call changes the namespace.
func (d *Destination) exclusively(ctx context.Context, namespace string, work func(context.Context) error) error {
	ctx, err := d.Raft.Lead(ctx)
	if err != nil {
		return err
	}
	if err := fleet.CheckNamespace(namespace); err != nil {
		return err
	}
	done := make(chan struct{})
	for {
		d.mu.Lock()
		other := d.busy[namespace]
		if other == nil {
			d.busy[namespace] = done
		}
		d.mu.Unlock()
		if other == nil {
			break
		}
		select {
		case <-other:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	defer func() {
		d.mu.Lock()
		delete(d.busy, namespace)
		d.mu.Unlock()
		close(done)
	}()
	if err = work(ctx); fault.KindOf(err) == fault.Permanent {
		// This answer fails the move, so a deposed leader's old view must not give it.
		return cmp.Or(d.Raft.Barrier(ctx), err)
	}
	return err
}

// admit checks that a call comes from the present controller of the record's
// incoming migration, and notes that controller.
func admit(r *custody.Record, from fleet.Place, t Ticket) error {
	if answer, ok := r.Answer(t.UID); ok && answer.Accepted {
		return errOpened
	}
	in := r.Incoming
	if in == nil || in.Migration.UID != t.UID || in.Discarding || in.Migration.Origin.Cluster != from.Cluster {
		return fault.Permanent.Errorf("it has no copy of %s for this migration, or has discarded it", t.Namespace)
	}
	if t.Run < in.Migration.Run {
		return errSuperseded
	}
	in.Migration.Run = t.Run
	return nil
}

// checkArrival accepts a migration's record from its origin. Its UID becomes a folder's name.
func (d *Destination) checkArrival(from fleet.Place, m *migration.Migration) error {
	if m.Origin.Cluster != from.Cluster || m.Destination.Cluster != d.Self.Cluster || from.Cluster == d.Self.Cluster || m.Epoch == 0 {
		return fault.Invalid.Errorf("migration %.140q does not lead from %.140q to %s", m.Name, from.Cluster, d.Self.Cluster)
	}
	return errors.Join(fleet.CheckName("uid", m.UID), fleet.CheckName("name", m.Name), fleet.CheckName("incarnation", m.Incarnation), fleet.CheckName("node", m.Destination.Node))
}

// Prepare reserves the name on every node, and creates the namespace, closed to clients.
func (d *Destination) Prepare(ctx context.Context, from fleet.Place, m migration.Migration) (None, error) {
	if err := d.checkArrival(from, &m); err != nil {
		return None{}, err
	}
	return None{}, d.exclusively(ctx, m.Namespace, func(ctx context.Context) error {
		r, err := d.update(ctx, m.Namespace, func(r *custody.Record) error {
			if _, answered := r.Answer(m.UID); !answered && !r.Moving() {
				r.Incoming = &custody.Incoming{Migration: m}
			}
			return admit(r, from, ticketOf(&m))
		})
		if err == nil && !r.Incoming.Claimed {
			err = d.claim(ctx, from, &m)
		}
		if err == nil {
			err = tellAll(ctx, d.Peers.Cue, d.members(), Cue{Ticket: ticketOf(&m), Claimed: true})
		}
		if err != nil {
			return err
		}
		return d.Catalogs.Create(ctx, m.Namespace, m.Destination.Node)
	})
}

// claim makes the name this migration's own. Every gate has refused to create
// it since the record was written, so if it is free after a drain, it stays free.
func (d *Destination) claim(ctx context.Context, from fleet.Place, m *migration.Migration) error {
	if err := tellAll(ctx, d.Peers.Cue, d.members(), Cue{Ticket: ticketOf(m), Drain: true}); err != nil {
		return err
	}
	if d.Catalogs.State(m.Namespace) != catalog.Absent {
		return fault.Permanent.Errorf("cluster %s has a namespace named %s", d.Self.Cluster, m.Namespace)
	}
	limited, cancel := context.WithTimeout(ctx, cascadeWait)
	defer cancel()
	if event.Poll(limited, func() bool { return len(d.owing(m.Namespace)) == 0 }) != nil {
		return fmt.Errorf("these nodes have yet to sweep an earlier %s from their disks: %s", m.Namespace, strings.Join(d.owing(m.Namespace), ", "))
	}
	_, err := d.update(ctx, m.Namespace, func(r *custody.Record) error {
		err := admit(r, from, ticketOf(m))
		if err == nil {
			r.Incoming.Claimed = true
		}
		return err
	})
	return err
}

// Level makes the copy's schema, tenants, aliases, users and roles the origin's.
// A change to a collection may drop shards or add empty ones, so it disarms first.
func (d *Destination) Level(ctx context.Context, from fleet.Place, l CatalogSync) (there Inspection, err error) {
	err = d.exclusively(ctx, l.Namespace, func(ctx context.Context) error {
		have, err := d.Catalogs.Read(l.Namespace)
		if err != nil {
			return err
		}
		differs := collectionsDigest(have) != collectionsDigest(l.Catalog)
		r, err := d.update(ctx, l.Namespace, func(r *custody.Record) error {
			if err := admit(r, from, l.Ticket); err != nil {
				return err
			}
			if l.Disarm != 0 {
				if err := inOrder(r.Incoming, l.Disarm); err != nil {
					return err
				}
			}
			if l.Disarm != 0 || differs {
				r.Incoming.Disarm()
			}
			return nil
		})
		if err != nil {
			return err
		}
		if !r.Incoming.Claimed || l.Catalog.Namespace != l.Namespace {
			return fault.Invalid.Errorf("the catalog of %.64q is not one that this migration has prepared", l.Catalog.Namespace)
		}
		if blockers := d.Catalogs.Objections(l.Catalog); len(blockers) > 0 {
			return fault.Permanent.Errorf("%w", blockers)
		}
		node := r.Incoming.Migration.Destination.Node
		if differs {
			if err := d.validate(ctx, l.Catalog, node, nil, validations.objectionsAsNewCluster); err != nil {
				return err
			}
		}
		if err := d.Catalogs.Level(ctx, l.Catalog, node); err != nil {
			return err
		}
		there, err = d.inspect(r)
		there.Index = d.Raft.Announce()
		return err
	})
	return opened(there, err)
}

func opened(there Inspection, err error) (Inspection, error) {
	if errors.Is(err, errOpened) {
		return Inspection{Opened: true}, nil
	}
	return there, err
}

// Inspect reports the digest of the copy's catalog.
func (d *Destination) Inspect(ctx context.Context, from fleet.Place, t Ticket) (there Inspection, err error) {
	err = d.exclusively(ctx, t.Namespace, func(ctx context.Context) error {
		r, err := d.update(ctx, t.Namespace, func(r *custody.Record) error { return admit(r, from, t) })
		if err != nil {
			return err
		}
		there, err = d.inspect(r)
		return err
	})
	return opened(there, err)
}

func (d *Destination) inspect(r custody.Record) (Inspection, error) {
	c, err := d.Catalogs.Read(r.Namespace)
	if err == nil && !c.State.Live() {
		err = fault.Permanent.Errorf("its copy of %s has been deleted", r.Namespace)
	}
	return Inspection{Digest: c.Digest(), Unarmed: !r.Incoming.Armed}, err
}

// inOrder refuses a call to arm or disarm that a later one has overtaken.
func inOrder(in *custody.Incoming, serial uint64) error {
	if serial < in.Serial {
		return fault.Conflict.Errorf("a later call of migration %s has arrived", in.Migration.Name)
	}
	in.Serial = serial
	return nil
}

// arm records that the copy is whole. An earlier release sends no serial, and
// also asks after a round that left shards out, which its progress shows.
func arm(in *custody.Incoming, a *Arming) error {
	if a.Serial != 0 {
		if err := inOrder(in, a.Serial); err != nil {
			return err
		}
	}
	if m := &a.Migration; !a.WarmOnly && m.Progress.ShardsDone == m.Progress.ShardsTotal {
		in.Armed, in.Disarmed, in.Migration.Handover, in.Migration.Progress = true, false, m.Handover, m.Progress
		in.Migration.Policy = m.Policy
		in.Migration.Schedule = m.Schedule
	}
	return nil
}

// Arm warms and syncs the copy, and records that it is whole.
func (d *Destination) Arm(ctx context.Context, from fleet.Place, a Arming) (None, error) {
	m := &a.Migration
	return None{}, d.exclusively(ctx, m.Namespace, func(ctx context.Context) error {
		r, err := d.update(ctx, m.Namespace, func(r *custody.Record) error {
			if err := admit(r, from, ticketOf(m)); err != nil {
				return err
			}
			return arm(r.Incoming, &a)
		})
		if err != nil {
			return err
		}
		// Only the node with the shards must answer; the others only cache keys.
		warming, shardsAt := Warming{Ticket: ticketOf(m), Verifiers: a.Verifiers}, r.Incoming.Migration.Destination
		warming.Index = d.Raft.Announce()
		var others sync.WaitGroup
		defer others.Wait()
		others.Go(func() { d.Peers.Warm.all(ctx, d.without([]string{shardsAt.Node}, d.Raft.Nodes()), askLimit, warming) })
		_, err = d.Peers.Warm(ctx, shardsAt, warming)
		return err
	})
}

// Accept opens the namespace, on the origin's commit.
func (d *Destination) Accept(ctx context.Context, from fleet.Place, m migration.Migration) (None, error) {
	if err := d.checkArrival(from, &m); err != nil {
		return None{}, err
	}
	if m.Phase != migration.DestinationFinalize {
		return None{}, fault.Invalid.Errorf("migration %s is %.40s: it has not committed", m.Name, m.Phase)
	}
	return None{}, d.open(ctx, &m, false)
}

// open makes the copy this cluster's namespace. settled says that an operator
// asks for it, in place of the origin's commit.
func (d *Destination) open(ctx context.Context, m *migration.Migration, settled bool) error {
	defer d.Turns.EndFence(m.UID)
	err := d.exclusively(ctx, m.Namespace, func(ctx context.Context) error {
		check := func(r *custody.Record) error {
			if in := r.Incoming; settled && in != nil && (!in.Armed || !d.Catalogs.State(m.Namespace).Live()) {
				return fault.Conflict.Errorf("%s cannot open %s, because %s: keep the origin to discard it", d.Self.Cluster, m.Namespace, incompleteness(in))
			}
			return admit(r, m.Origin, ticketOf(m))
		}
		if _, err := d.update(ctx, m.Namespace, check); err != nil {
			return err
		}
		if err := d.Catalogs.Finish(ctx, m.Namespace, m.Handover); err != nil {
			return err
		}
		if len(m.Handover.Expiring) > 0 {
			// So that the shards' node has applied that before its first request.
			d.awaitApplied(ctx, askLimit, []fleet.Place{m.Destination})
		}
		_, err := d.update(ctx, m.Namespace, func(r *custody.Record) error {
			if err := check(r); err != nil {
				return err
			}
			tenure := custody.Tenure{Incarnation: m.Incarnation, Epoch: m.Epoch, Schedule: m.Schedule, Policy: m.Policy, History: m.History}
			if !settled {
				tenure.Unconfirmed = m
			}
			r.Own(tenure)
			r.Conclude(custody.Answer{UID: m.UID, Accepted: true, At: time.Now(), Origin: m.Origin.Cluster, Settled: settled})
			return nil
		})
		return err
	})
	if errors.Is(err, errOpened) {
		return nil
	}
	return err
}

// Confirm notes that the origin will never reopen.
func (d *Destination) Confirm(ctx context.Context, from fleet.Place, t Ticket) (None, error) {
	return None{}, d.exclusively(ctx, t.Namespace, func(ctx context.Context) error {
		_, err := d.update(ctx, t.Namespace, func(r *custody.Record) error {
			if answer, _ := r.Answer(t.UID); !answer.Accepted {
				return fault.Conflict.Errorf("cluster %s has no record of having opened %s", d.Self.Cluster, t.Namespace)
			}
			if m := r.Arriving(); r.Incoming == nil && m != nil && m.UID == t.UID && m.Origin.Cluster == from.Cluster {
				r.Tenure.Unconfirmed = nil
			}
			return nil
		})
		if err != nil {
			return err
		}
		// So that no node here refuses a client once the move shows Completed.
		d.awaitApplied(ctx, askLimit, d.members())
		return nil
	})
}
