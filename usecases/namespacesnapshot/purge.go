package namespacesnapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// maxPurges bounds one call's list of them.
	maxPurges = 1024
	// purgeAgainAfter is the longest rest while a node has yet to confirm a purge.
	purgeAgainAfter = 5 * time.Second
)

func purgeKey(p snapshot.Purge) string { return fmt.Sprintf("%s.%d", p.Incarnation, p.Epoch) }

// NoteDeletion records that a namespace's local snapshots must go, wherever they
// are. The deletion calls it before it ends the tenure. A copy that a move or a
// restore removes has none.
func (n Node) NoteDeletion(ctx context.Context, namespace string) error {
	// This writes nothing, and brings this node's view up to date.
	r, err := n.node.Journal.Records.Update(ctx, namespace, func(*custody.Record) error { return nil })
	if err != nil || r.Tenure == nil || r.Role() != custody.RoleServing {
		return err
	}
	purge := snapshot.Purge{Namespace: namespace, Incarnation: r.Tenure.Incarnation, Epoch: r.Tenure.Epoch}
	_, err = n.node.Purges.Update(ctx, purgeKey(purge), func(p *snapshot.Purge) error {
		*p = purge
		return nil
	})
	return err
}

// SweepDeleted removes a deleted namespace's local snapshots from this node, so
// that the deletion's receipt covers them.
func (n Node) SweepDeleted(ctx context.Context, namespace string) error {
	purges := slices.DeleteFunc(n.node.Purges.List(), func(p snapshot.Purge) bool { return p.Namespace != namespace })
	if len(purges) == 0 {
		return nil
	}
	left, err := n.node.purge(ctx, n.node.Self, purges)
	if err == nil && len(left) > 0 {
		err = errors.New("a snapshot of it has yet to stop")
	}
	return err
}

// purge removes local snapshots, and returns the purges that must come again.
func (n *node) purge(ctx context.Context, _ fleet.Place, purges []snapshot.Purge) (left []snapshot.Purge, err error) {
	if !n.Registry.Trusted("") {
		return nil, fault.Unavailable.Errorf("node %s is still starting", n.Self)
	}
	for _, s := range n.Snapshots.List() {
		if s.Origin.Node == n.Self.Node && s.Phase == snapshot.Capturing {
			left = append(left, slices.DeleteFunc(slices.Clone(purges), func(p snapshot.Purge) bool { return !p.Covers(s.Info) })...)
		}
	}
	for _, p := range purges {
		if r, _ := n.Journal.Records.Get(p.Namespace); r.Migration != nil && keeps(r, r.Migration.UID) && r.Migration.Incarnation == p.Incarnation {
			left = append(left, p) // Its copy here is about to become one.
		}
	}
	entries, err := n.local().List(ctx, "")
	for _, entry := range entries {
		if entry.Info.Store == snapshot.Local && slices.ContainsFunc(purges, func(p snapshot.Purge) bool { return p.Covers(entry.Info) }) {
			_, removeErr := n.remove(ctx, n.Self, entry.Info)
			err = errors.Join(err, removeErr)
		}
	}
	return left, err
}

// announcePurges tells every node of every cluster, until all have confirmed.
func (n *node) announcePurges(ctx context.Context) error {
	rest := firstBackoff
	for {
		next := n.Journal.Changed()
		purges := n.Purges.List()
		var err error
		switch {
		case len(purges) == 0:
			rest, err = firstBackoff, event.Wait(ctx, next, time.Hour)
		case n.announce(ctx, purges):
			rest, err = firstBackoff, event.Wait(ctx, nil, firstBackoff)
		default:
			rest, err = min(2*rest, purgeAgainAfter), event.Wait(ctx, nil, rest)
		}
		if err != nil {
			return err
		}
	}
}

// announce reports whether the purges are done with.
func (n *node) announce(ctx context.Context, purges []snapshot.Purge) (done bool) {
	// No snapshot has this name, so the nodes only say who they are.
	listings, unreachable := n.askNodes(ctx, "-")
	nodes := make([]fleet.Place, len(listings))
	for i, l := range listings {
		nodes[i] = l.from
	}
	done = true
	for some := range slices.Chunk(purges, maxPurges) {
		replies := askAll(ctx, n.calls.Purge, nodes, factsLimit, some)
		for _, purge := range some {
			confirmed := len(unreachable) == 0
			for _, r := range replies {
				confirmed = confirmed && r.Err == nil && !slices.Contains(r.Value, purge)
			}
			if !confirmed || n.Purges.Delete(ctx, purgeKey(purge), func(snapshot.Purge) bool { return true }) != nil {
				done = false
			}
		}
	}
	return done
}
