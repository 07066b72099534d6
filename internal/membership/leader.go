package membership

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// askLimit is how long a member has to say how it stands.
	askLimit = 5 * time.Second
	// removeLimit bounds the steps from which there is no way back.
	removeLimit = 20 * time.Second
)

// Raft is this node's part in its cluster's consensus.
type Raft interface {
	// Lead ties a context to this node's term, or fails with fault.NotLeader.
	Lead(ctx context.Context) (context.Context, error)
	// Barrier returns once the catalog and the journal show all that is committed.
	Barrier(ctx context.Context) error
	// Nodes returns every member, and Voters those that vote. Both are sorted.
	Nodes() []string
	Voters() []string
	// HandOver makes a voter the leader in this node's place.
	HandOver(to string) error
	// RemoveMember returns once the change is committed.
	RemoveMember(ctx context.Context, node string) error
}

// Catalog is the host's schema, as this node has applied it.
type Catalog interface {
	Namespaces() []survey.Namespace
	// CollectionsOn names those that have a shard on a node, active or not, sorted.
	CollectionsOn(node string) []string
}

// Leader removes the nodes of its own cluster, while it leads.
type Leader struct {
	Self    fleet.Place
	Raft    Raft
	Catalog Catalog
	// Drained reports whether a node has a drain's cordon.
	Drained func(node string) bool
	// These list the journal. Deletions needs only those that are not done.
	Records   func() []custody.Record
	Deletions func(context.Context) ([]deletion.Status, error)
	Snapshots func() []snapshot.Snapshot
	Restores  func() []snapshot.Restore
	// AskMember reaches a node's Member.State, and TellToLeave its Member.Leave.
	AskMember   func(context.Context, fleet.Place) (State, error)
	TellToLeave func(context.Context, fleet.Place) error

	// removing keeps two removals from each counting on the other's node.
	removing sync.Mutex
}

// Remove returns blockers in its answer. It fails with fault.NotLeader once it has handed over.
func (l *Leader) Remove(ctx context.Context, request Request) (Removal, error) {
	if !request.DryRun {
		if !l.removing.TryLock() {
			return Removal{}, fault.Conflict.Errorf("a node of %s is being removed: try again when that has ended", l.Self.Cluster)
		}
		defer l.removing.Unlock()
	}
	ctx, err := l.Raft.Lead(ctx)
	if err != nil {
		return Removal{}, err
	}
	node, members := l.place(request.Node.Node), l.Raft.Nodes()
	removal := Removal{Node: node, Members: without(members, node.Node)}
	if removal.Removed = !slices.Contains(members, node.Node); removal.Removed {
		if !l.Drained(node.Node) {
			return Removal{}, fault.NotFound.Errorf("cluster %s has no member %s: its members are %s", node.Cluster, node.Node, named(members))
		}
		removal.Warnings = []string{fmt.Sprintf("%s was not a member, so nothing was changed", node)}
		return removal, l.Raft.Barrier(ctx)
	}
	found, err := l.inspect(ctx, node, members, request.Down)
	if err != nil {
		return Removal{}, err
	}
	if removal.Blockers, removal.Warnings = found.blockers, found.warnings; request.DryRun || len(removal.Blockers) > 0 {
		return removal, nil
	}
	if node == l.Self {
		if err := l.Raft.HandOver(found.successor); err != nil {
			return Removal{}, fault.Unavailable.Errorf("%s leads, and could not hand over to %s: %w", node, found.successor, err)
		}
		return Removal{}, fault.NotLeader.Errorf("%s has handed over to %s", node, found.successor)
	}
	if err := l.remove(ctx, node, found.answers); err != nil {
		return Removal{}, err
	}
	removal.Removed = true
	return removal, nil
}

// remove goes on if the caller leaves. Its errors have no kind, because their outcome is unknown.
func (l *Leader) remove(ctx context.Context, node fleet.Place, answers bool) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeLimit)
	defer cancel()
	if answers {
		err = l.TellToLeave(ctx, node)
	}
	if err == nil {
		err = l.Raft.RemoveMember(ctx, node.Node)
	}
	if err != nil {
		return fmt.Errorf("%s may have stopped serving and may still be a member, which holds up cutovers: "+
			"stop it and run `drover remove-node %[1]s --down`, or restart it to keep it: %s", node, err.Error())
	}
	return nil
}

// inspect asks the members before it reads the journal, so that it judges by the latest.
func (l *Leader) inspect(ctx context.Context, node fleet.Place, members []string, down bool) (*findings, error) {
	replies := fanout.Ask(ctx, members, askLimit, func(ctx context.Context, member string) (State, error) { return l.AskMember(ctx, l.place(member)) })
	if err := l.Raft.Barrier(ctx); err != nil {
		return nil, err
	}
	deletions, err := l.Deletions(ctx)
	if err != nil {
		return nil, err
	}
	var following []string
	for _, reply := range replies {
		// A node of the first release is known to run, and no more.
		if reply.Err == nil && reply.Value.Following || errors.Is(reply.Err, errors.ErrUnsupported) {
			following = append(following, reply.From)
		}
	}
	own := replies[slices.Index(members, node.Node)]
	f := &findings{node: node}
	f.checkAnswer(own.Err, down)
	f.checkDrained(l.Drained(node.Node))
	f.checkNamespaces(l.Catalog.Namespaces(), l.Catalog.CollectionsOn(node.Node), deletions)
	f.checkWork(l.Records(), l.Snapshots(), l.Restores())
	f.checkDisk(own.Value, deletions)
	f.checkQuorum(l.Raft.Voters(), following)
	return f, nil
}

func (l *Leader) place(node string) fleet.Place {
	return fleet.Place{Cluster: l.Self.Cluster, Node: node}
}

func without(nodes []string, node string) []string {
	return slices.DeleteFunc(slices.Clone(nodes), func(other string) bool { return other == node })
}
