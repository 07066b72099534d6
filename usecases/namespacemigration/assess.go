package namespacemigration

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/namelist"
)

// Assess is the destination's half of preflight. It chooses the node, if the
// proposal names none: see choose.
func (d *Destination) Assess(ctx context.Context, _ fleet.Place, p Proposal) (Assessment, error) {
	ctx, err := d.Raft.Lead(ctx)
	if err != nil {
		return Assessment{}, err
	}
	if err := fleet.CheckNamespace(p.Catalog.Namespace); err != nil {
		return Assessment{}, err
	}
	return endingOf(&migration.Migration{Origin: p.Origin, Destination: fleet.Place{Cluster: d.Self.Cluster}}).assess(ctx, d, p), nil
}

// choose takes the eligible node with most free disk that nothing blocks. If
// there is none, it takes the one with most free disk, and says what blocks it.
// others are the nodes that judge the catalog beside it.
func (d *Destination) choose(ctx context.Context, p Proposal, facts []nodeFacts, known migration.Blockers, others []string, rule objectionRule) Assessment {
	storage := d.Raft.StorageNodes()
	known = append(known, d.nodeBlockers(p, storage)...)
	candidates := slices.DeleteFunc(facts, func(f nodeFacts) bool {
		wanted := f.node == p.Destination.Node || p.Destination.Node == "" && !d.drained(f.node)
		return f.err != nil || !wanted || !slices.Contains(storage, f.node)
	})
	best := Assessment{Blockers: known}
	if len(candidates) == 0 {
		return best
	}
	slices.SortStableFunc(candidates, func(a, b nodeFacts) int { return cmp.Compare(b.Room.FreeDiskBytes, a.Room.FreeDiskBytes) })
	for _, f := range candidates {
		others = append(others, f.node)
	}
	validations := d.validations(ctx, p.Catalog, others)
	for i, f := range candidates {
		blockers, err := validations.blockers(f.node, rule, known)
		if err != nil {
			blockers = migration.Blockers{{Code: destinationUnreachable, Passing: true, Message: err.Error(), Remedy: "run drover doctor"}}
		}
		if blockers = append(fitBlockers(p, f), blockers...); i == 0 || len(blockers) == 0 {
			best = Assessment{Node: f.node, Room: f.Room, Now: time.Now().Add(f.ahead), Blockers: slices.Concat(known, blockers), HostVersion: f.HostVersion}
		}
		if len(blockers) == 0 {
			break
		}
	}
	return best
}

func (d *Destination) nodeBlockers(p Proposal, storage []string) migration.Blockers {
	node := p.Destination.Node
	switch {
	case node != "" && !slices.Contains(storage, node):
		return migration.Blockers{{
			Code: "unknown_node", Remedy: "name one of them",
			Message: fmt.Sprintf("cluster %s has no node %s that stores shards; its nodes are %s", d.Self.Cluster, node, namelist.Join(storage)),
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
		blockers = append(blockers, versionBlockers(nodeVersion{node, from.HostVersion}, nodeVersion{to.node, to.HostVersion})...)
		if from.AsyncIndexing != to.AsyncIndexing {
			add("indexing_mode", "give both the same ASYNC_INDEXING", "ASYNC_INDEXING is %t on node %s and %t on node %s", from.AsyncIndexing, node, to.AsyncIndexing, to.node)
		}
		if from.NestedProperty != "" && from.NestedFiltering != nil && to.NestedFiltering != nil && *from.NestedFiltering != *to.NestedFiltering {
			add("nested_filtering", "give both the same WEAVIATE_PREVIEW_NESTED_FILTERING", "%s holds objects, and WEAVIATE_PREVIEW_NESTED_FILTERING is %t on node %s and %t on node %s",
				from.NestedProperty, *from.NestedFiltering, node, *to.NestedFiltering, to.node)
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
