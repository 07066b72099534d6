package namespacemigration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/ownership"
	"github.com/droverdb/drover/usecases/shardmover"
)

const (
	// catchUpLimit bounds a node's wait for the record that a caller has seen.
	catchUpLimit = 10 * time.Second
	// probeLimit bounds a node's try to reach the destination.
	probeLimit = 5 * time.Second
)

// Node does the part of a migration that falls to each node, leader or not. It
// acts on what its own registry says, never on a caller's word alone.
type Node struct {
	cluster  *Cluster
	registry *ownership.Registry
	storage  Storage
	gate     Gate
	sender   *shardmover.Sender
	receiver *shardmover.Receiver
	marking  sync.Mutex
	allowed  *allowedDestinations
}

// NewNode returns this node's part. The sender and the receiver have been given
// a Authorizer on the same registry.
func NewNode(cluster *Cluster, registry *ownership.Registry, storage Storage, gate Gate, sender *shardmover.Sender, receiver *shardmover.Receiver) *Node {
	return &Node{
		cluster: cluster, registry: registry, storage: storage, gate: gate, sender: sender, receiver: receiver,
		allowed: &allowedDestinations{places: map[fleet.Place]bool{}},
	}
}

// await returns once the record shows the ticket's migration and reached says so.
func (n *Node) await(ctx context.Context, from fleet.Place, t Ticket, reached func(custody.Record, *migration.Migration) bool) error {
	if from.Cluster != n.cluster.Self.Cluster {
		return fault.Conflict.Errorf("node %s takes this call only from its own cluster", n.cluster.Self)
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	if err := n.cluster.Raft.AwaitApplied(ctx, t.Index); err != nil {
		return err
	}
	for {
		next := n.registry.Changed()
		record := n.registry.Get(t.Namespace)
		for _, m := range []*migration.Migration{record.Started(t.UID), record.Arriving()} {
			if m == nil || m.UID != t.UID || !n.registry.Trusted("") {
				continue
			}
			if m.Run > t.Run {
				return errSuperseded
			}
			if m.Run == t.Run && (reached == nil || reached(record, m)) {
				return nil
			}
		}
		select {
		case <-next:
		case <-ctx.Done():
			return fault.Unavailable.Errorf("node %s has not caught up with migration %.64q: %w", n.cluster.Self, t.UID, context.Cause(ctx))
		}
	}
}

// Facts reports this node's room, settings and share of a namespace.
func (n *Node) Facts(_ context.Context, _ fleet.Place, namespace string) (Facts, error) {
	if err := fleet.CheckNamespace(namespace); err != nil {
		return Facts{}, err
	}
	return n.storage.Facts(namespace)
}

// Cue returns once the gate here acts on the caller's record. From then on it
// does so until the journal says otherwise, whether or not the node restarts.
func (n *Node) Cue(ctx context.Context, from fleet.Place, cue Cue) (None, error) {
	err := n.await(ctx, from, cue.Ticket, func(r custody.Record, m *migration.Migration) bool {
		return m.Attempts >= cue.Attempts && (!cue.Claimed || r.Role() == custody.RoleIncoming)
	})
	if err == nil {
		err = n.markUnfinished()
	}
	if err == nil && cue.Drain {
		n.sender.EndThrottle(cue.UID)
		if g, ok := n.gate.(agingGate); ok {
			g.QueueBatches(cue.Namespace, 0) // The fence holds them now.
		}
		err = n.gate.Drain(ctx, cue.Namespace)
	}
	return None{}, err
}

// Reach returns once this node has applied a Raft index.
func (n *Node) Reach(ctx context.Context, _ fleet.Place, index uint64) (None, error) {
	return None{}, n.cluster.Raft.AwaitApplied(ctx, index)
}

// Ship runs one round for this node's shards.
func (n *Node) Ship(ctx context.Context, from fleet.Place, order shardmover.Order) (shardmover.Report, error) {
	var to fleet.Place
	err := n.await(ctx, from, Ticket{Namespace: order.Namespace, UID: order.UID, Run: order.Run}, func(_ custody.Record, m *migration.Migration) bool {
		to = m.Destination
		return true
	})
	if err == nil {
		err = n.checkDestination(ctx, order.Namespace, to)
	}
	if err != nil {
		return shardmover.Report{}, err
	}
	return n.sender.Ship(ctx, order)
}

// Progress reports how far this node's shards have come.
func (n *Node) Progress(_ context.Context, _ fleet.Place, t Ticket) (migration.Progress, error) {
	return n.sender.Progress(t.UID), nil
}

// Verifiers returns the proofs of the namespace's keys that were used here.
func (n *Node) Verifiers(ctx context.Context, from fleet.Place, t Ticket) ([]catalog.Verifier, error) {
	if err := n.await(ctx, from, t, func(_ custody.Record, m *migration.Migration) bool { return m.Copying() }); err != nil {
		return nil, err
	}
	return n.storage.Verifiers(t.Namespace), nil
}

// Warm makes the first request here as quick as any, and syncs what has arrived.
func (n *Node) Warm(ctx context.Context, from fleet.Place, w Warming) (None, error) {
	if err := n.await(ctx, from, w.Ticket, nil); err != nil {
		return None{}, err
	}
	n.storage.AdoptVerifiers(w.Namespace, w.Verifiers)
	if err := n.storage.Warm(ctx, w.Namespace); err != nil {
		return None{}, err
	}
	return None{}, n.storage.Sync(ctx, w.Namespace)
}

// Sync makes this node's files of a namespace durable.
func (n *Node) Sync(ctx context.Context, _ fleet.Place, namespace string) (None, error) {
	if err := fleet.CheckNamespace(namespace); err != nil {
		return None{}, err
	}
	return None{}, n.storage.Sync(ctx, namespace)
}

// Open returns once this node has applied a switch of shards, and still has
// the verified copies of those that came to it.
func (n *Node) Open(ctx context.Context, from fleet.Place, o Opening) (None, error) {
	if err := n.await(ctx, from, o.Ticket, nil); err != nil {
		return None{}, err
	}
	return None{}, n.receiver.Intact(ctx, o.UID, o.Shards)
}

// Strayed names the shards here that took a write after the last round.
func (n *Node) Strayed(ctx context.Context, from fleet.Place, t Ticket) ([]string, error) {
	if err := n.await(ctx, from, t, nil); err != nil {
		return nil, err
	}
	return n.sender.WritesAfterFence(ctx, t.UID)
}

// gentleStorage is a Storage that spares its other users if it knows what is about to be deleted.
type gentleStorage interface {
	ExpectPurge(ctx context.Context, namespace string)
}

// Release removes what a migration that is being undone or cleaned up, or has ended, has here:
// logs, frozen and staged files and, between nodes, the side that lost.
func (n *Node) Release(ctx context.Context, from fleet.Place, t Ticket) (None, error) {
	var kind ending
	var purging bool
	err := n.await(ctx, from, t, func(r custody.Record, m *migration.Migration) bool {
		kind, purging = endingOf(m), m.Phase == migration.OriginCleanup
		return m.Undo != nil || m.Phase == migration.OriginCleanup || m.Phase.Ended() || r.Incoming != nil && r.Incoming.Discarding
	})
	if err != nil {
		return None{}, err
	}
	if storage, ok := n.storage.(gentleStorage); ok && purging {
		storage.ExpectPurge(ctx, t.Namespace)
	}
	others := func(_, uid string) bool { return uid != t.UID }
	n.sender.Release(others)
	n.receiver.Release(others)
	err = n.storage.Tidy(func(uid string) bool { return uid != t.UID })
	return None{}, errors.Join(err, kind.release(ctx, n, t))
}

// Probe says why this node cannot reach another, or "" if it can.
func (n *Node) Probe(ctx context.Context, from, to fleet.Place) (string, error) {
	if from.Cluster != n.cluster.Self.Cluster {
		return "", fault.Conflict.Errorf("node %s takes this call only from its own cluster", n.cluster.Self)
	}
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	if _, err := n.cluster.Peers.Progress(ctx, to, Ticket{}); err != nil {
		return fmt.Sprintf("%.*s", maxReasonBytes, err), nil
	}
	return "", nil
}

// Tidy follows the registry, and releases what no migration needs any more. So
// a node that was down or cut off when a move ended cleans up by itself.
func (n *Node) Tidy(ctx context.Context) error {
	swept := map[string]string{}
	for {
		next := n.registry.Changed()
		if n.registry.Trusted("") {
			if err := n.tidy(ctx, swept); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-next:
		}
	}
}

func (n *Node) tidy(ctx context.Context, swept map[string]string) error {
	sending := func(namespace, uid string) bool {
		m := n.registry.Get(namespace).Migration
		return m.Active() && m.UID == uid && m.Undo == nil
	}
	receiving := func(namespace, uid string) bool {
		r := n.registry.Get(namespace)
		if in := r.Incoming; in != nil {
			return in.Migration.UID == uid && !in.Discarding
		}
		return sending(namespace, uid) && r.Migration.Phase != migration.OriginCleanup
	}
	n.sender.Release(sending)
	n.receiver.Release(receiving)
	failed := n.storage.Tidy(func(uid string) bool {
		return slices.ContainsFunc(n.registry.Unfinished(), func(r custody.Record) bool {
			return sending(r.Namespace, uid) || receiving(r.Namespace, uid)
		})
	})
	for _, r := range n.registry.Unfinished() {
		// Only a node that the controller gave up on can have leftover shards by now.
		m := r.Migration
		if m == nil || m.Active() || !endingOf(m).missed(m) || swept[r.Namespace] == m.UID {
			continue
		}
		if err := endingOf(m).release(ctx, n, ticketOf(m)); err != nil && !errors.Is(err, errMovingAgain) {
			failed = errors.Join(failed, err)
		} else {
			swept[r.Namespace] = m.UID
		}
	}
	return errors.Join(failed, n.markUnfinished())
}

func (n *Node) markUnfinished() error {
	n.marking.Lock()
	defer n.marking.Unlock()
	var moving []string
	for _, r := range n.registry.Unfinished() {
		if n.registry.IsMigrating(r.Namespace) || r.Arriving() != nil {
			moving = append(moving, r.Namespace)
		}
	}
	slices.Sort(moving)
	return n.storage.MarkUnfinished(moving)
}
