package namespacemigration

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

// Assess is the destination's half of preflight. It chooses the node, if the
// proposal names none: see choose.
func (d *Destination) Assess(ctx context.Context, _ fleet.Place, p Proposal) (Assessment, error) {
	ctx, err := d.Raft.Lead(ctx)
	if err != nil {
		return Assessment{}, err
	}
	namespace := p.Catalog.Namespace
	if err := fleet.CheckNamespace(namespace); err != nil {
		return Assessment{}, err
	}
	var a Assessment
	asked := d.Raft.Nodes()
	if p.Origin.Cluster != d.Self.Cluster {
		a.Blockers = slices.Concat(d.nameBlockers(namespace, p.UID), d.sweepBlockers(ctx, namespace), d.Catalogs.Objections(p.Catalog))
	}
	if p.Origin.Cluster == d.Self.Cluster || p.Copied {
		// The others have been asked as origin nodes, or have barred the name already.
		asked = slices.DeleteFunc(asked, func(node string) bool { return node != p.Destination.Node })
	}

	var candidates []nodeFacts
	storage := d.Raft.StorageNodes()
	for _, f := range d.gatherFacts(ctx, nodesOf(d.Self.Cluster, asked), namespace) {
		eligible := slices.Contains(storage, f.node) && (f.node == p.Destination.Node || p.Destination.Node == "" && !d.drained(f.node))
		switch {
		case f.err != nil && p.Origin.Cluster != d.Self.Cluster:
			a.Blockers = append(a.Blockers, migration.Blocker{
				Code: destinationUnreachable, Passing: true,
				Message: fmt.Sprintf("node %s of %s does not answer on its peer listener (%v)", f.node, d.Self.Cluster, f.err),
				Remedy:  "start it with Drover and list it in DROVER_PEERS, or remove it from the cluster",
			})
		case f.err == nil && eligible:
			candidates = append(candidates, f)
		}
	}
	a.Blockers = append(a.Blockers, d.nodeBlockers(p, storage)...)
	if len(candidates) > 0 {
		chosen, blockers := d.choose(ctx, p, candidates, a.Blockers)
		a.Node, a.Room, a.Now = chosen.node, chosen.Room, time.Now().Add(chosen.ahead)
		a.Blockers = append(a.Blockers, blockers...)
	}
	return a, nil
}

// choose returns the node with most free disk that nothing blocks. If there is
// none, it returns the one with most free disk, and what blocks it beyond known.
func (d *Destination) choose(ctx context.Context, p Proposal, candidates []nodeFacts, known migration.Blockers) (nodeFacts, migration.Blockers) {
	slices.SortStableFunc(candidates, func(a, b nodeFacts) int { return cmp.Compare(b.Room.FreeDiskBytes, a.Room.FreeDiskBytes) })
	betweenNodes := p.Origin.Cluster == d.Self.Cluster
	var others []string
	switch {
	case betweenNodes:
		others = slices.Sorted(maps.Keys(p.Sources))
	case !p.Copied:
		others = d.Raft.Nodes()
	}
	for _, f := range candidates {
		others = append(others, f.node)
	}
	validations := d.validations(ctx, p.Catalog, others)
	var first migration.Blockers
	for i, f := range candidates {
		blockers, err := validations.blockers(f.node, betweenNodes, known)
		if err != nil {
			blockers = migration.Blockers{{Code: destinationUnreachable, Passing: true, Message: err.Error(), Remedy: "run drover doctor"}}
		}
		if blockers = append(fitBlockers(p, f), blockers...); len(blockers) == 0 {
			return f, nil
		} else if i == 0 {
			first = blockers
		}
	}
	return candidates[0], first
}

func (d *Destination) nameBlockers(namespace, uid string) migration.Blockers {
	r, _ := d.Journal.Records.Get(namespace)
	if answer, _ := r.Answer(uid); answer.Accepted || r.CopyOf(uid) {
		return nil
	}
	blocker := migration.Blocker{
		Code: "name_taken", Message: fmt.Sprintf("cluster %s has a namespace named %s", d.Self.Cluster, namespace),
		Remedy: "delete it or move it away, or choose another cluster",
	}
	switch state := d.Catalogs.State(namespace); {
	case r.Migration.Active() || r.Incoming != nil && r.Incoming.Migration.UID != uid:
		blocker.Message, blocker.Remedy = fmt.Sprintf("another move of a namespace named %s is under way on %s", namespace, d.Self.Cluster), "wait for it to end; drover status says what it waits for"
	case state == catalog.Deleting:
		blocker.Message, blocker.Remedy, blocker.Passing = fmt.Sprintf("cluster %s is still deleting a namespace named %s", d.Self.Cluster, namespace), "wait for that to end", true
	case state == catalog.Absent:
		return nil
	}
	return migration.Blockers{blocker}
}

// sweepBlockers gives nodes a moment, so that a move straight back is not refused.
func (d *Destination) sweepBlockers(ctx context.Context, namespace string) migration.Blockers {
	const patience = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var owing []string
	clean := func() bool {
		owing = d.owing(namespace)
		return len(owing) == 0 || d.Catalogs.State(namespace) != catalog.Absent
	}
	if event.Poll(ctx, clean) == nil {
		return nil
	}
	return migration.Blockers{{
		Code: "sweep_owed", Passing: true,
		Message: fmt.Sprintf("nodes of %s may still have files of an earlier namespace named %s: %s", d.Self.Cluster, namespace, named(owing)),
		Remedy:  "start them or remove them from the cluster; drover status shows what their sweep waits for",
	}}
}

func (d *Destination) nodeBlockers(p Proposal, storage []string) migration.Blockers {
	node := p.Destination.Node
	switch {
	case node != "" && !slices.Contains(storage, node):
		return migration.Blockers{{
			Code: "unknown_node", Remedy: "name one of them",
			Message: fmt.Sprintf("cluster %s has no node %s that stores shards; its nodes are %s", d.Self.Cluster, node, named(storage)),
		}}
	case node != "" && d.drained(node):
		return migration.Blockers{{Code: "node_drained", Message: fmt.Sprintf("node %s is being drained", node), Remedy: "choose another node, or run drover drain --undo"}}
	case node == "" && !slices.ContainsFunc(storage, func(node string) bool { return !d.drained(node) }):
		return migration.Blockers{{Code: "node_drained", Message: fmt.Sprintf("every node of %s is being drained", d.Self.Cluster), Remedy: "choose another cluster, or run drover drain --undo"}}
	}
	return nil
}

// fitBlockers compares the chosen node with the nodes that the shards come from.
func fitBlockers(p Proposal, to nodeFacts) migration.Blockers {
	var blockers migration.Blockers
	add := func(code, remedy, format string, args ...any) {
		blockers = append(blockers, migration.Blocker{Code: code, Message: fmt.Sprintf(format, args...), Remedy: remedy})
	}
	var disk, memory, objects int64
	// The host lets a namespace overshoot its limit, which must not block between equal nodes.
	var stricter bool
	for _, node := range slices.Sorted(maps.Keys(p.Sources)) {
		from := p.Sources[node]
		disk, memory = disk+from.Holding.Bytes, memory+from.MemoryBytes
		objects += from.Objects
		stricter = stricter || to.ObjectLimit != nil && (from.ObjectLimit == nil || *from.ObjectLimit > *to.ObjectLimit)
		if from.HostVersion != to.HostVersion {
			add("version_mismatch", "run the same version on both", "node %s runs Weaviate %s and node %s runs %s", node, from.HostVersion, to.node, to.HostVersion)
		}
		if from.AsyncIndexing != to.AsyncIndexing {
			add("indexing_mode", "give both the same ASYNC_INDEXING", "ASYNC_INDEXING is %t on node %s and %t on node %s", from.AsyncIndexing, node, to.AsyncIndexing, to.node)
		}
	}
	if stricter && objects > *to.ObjectLimit {
		add("object_limit", "raise MAXIMUM_ALLOWED_OBJECTS_COUNT there", "the namespace has %d objects, and MAXIMUM_ALLOWED_OBJECTS_COUNT is %d on node %s", objects, *to.ObjectLimit, to.node)
	}
	// A tenth more, for the writes that follow and the host's compaction.
	if disk += disk / 10; !p.Copied && disk > to.Room.FreeDiskBytes {
		add("disk_space", "free some disk, or choose another node", "the move needs %s of disk and node %s has %s free", size(disk), to.node, size(to.Room.FreeDiskBytes))
	}
	if !p.Copied && memory > to.Room.FreeMemoryBytes {
		add("memory", "make some tenants inactive, or choose another node", "the active shards need about %s of memory and node %s has %s free", size(memory), to.node, size(to.Room.FreeMemoryBytes))
	}
	return blockers
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }
