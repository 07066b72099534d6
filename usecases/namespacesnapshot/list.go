package namespacesnapshot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/snapshot"
)

// list reads the journal before the disk, so that a snapshot which completes meanwhile is in one of them.
func (n *node) list(ctx context.Context, _ fleet.Place, name string) (snapshot.Listing, error) {
	if !n.Registry.Trusted("") {
		return snapshot.Listing{}, fault.Unavailable.Errorf("node %s is still starting", n.Self)
	}
	listing := snapshot.Listing{Node: n.Self.Node, Members: n.Raft.Nodes()}
	for _, s := range n.Snapshots.List() {
		if name != "" && s.Name != name {
			continue
		}
		if !s.Phase.Ended() {
			live := n.taking.get(s.UID).status()
			s.Progress, s.Conditions = live.Progress, live.Conditions
		}
		listing.Journalled = append(listing.Journalled, s)
	}
	entries, err := n.local().List(ctx, name)
	for _, entry := range entries {
		if entry.Info.Store == snapshot.Local { // Any other waits here for its upload.
			entry.Info.Origin = n.Self
			listing.Local = append(listing.Local, entry)
		}
	}
	return listing, err
}

// listAt does not go through this node's own listener.
func (n *node) listAt(ctx context.Context, at fleet.Place, name string) (snapshot.Listing, error) {
	if at == n.Self {
		return n.list(ctx, at, name)
	}
	return n.calls.List(ctx, at, name)
}

// listed is a node's listing.
type listed struct {
	from fleet.Place
	snapshot.Listing
}

// askNodes returns the listing of every node of every cluster, and names those that gave none.
func (n *node) askNodes(ctx context.Context, name string) (listings []listed, unreachable []string) {
	first := append(leadersOf(n.otherClusters()), n.Self)
	var others []fleet.Place
	take := func(replies []fanout.Reply[fleet.Place, snapshot.Listing]) {
		for _, r := range replies {
			if silent(r.Err) {
				unreachable = append(unreachable, r.From.String())
			} else if r.Err == nil {
				listings = append(listings, listed{fleet.Place{Cluster: r.From.Cluster, Node: r.Value.Node}, r.Value})
			}
		}
	}
	take(askAll(ctx, n.listAt, first, askLimit, name))
	for _, l := range listings {
		others = append(others, nodesOf(l.from.Cluster, slices.DeleteFunc(slices.Clone(l.Members), func(member string) bool { return member == l.Node }))...)
	}
	take(askAll(ctx, n.listAt, others, askLimit, name))
	return listings, unreachable
}

// located is a snapshot, and whether a store has it or only a journal.
type located struct {
	snapshot.Snapshot
	stored bool
}

// gather asks the nodes before the stores, so that a snapshot which completes meanwhile is not missed.
func (n *node) gather(ctx context.Context, name, store string) ([]located, []string) {
	listings, silentNodes := n.askNodes(ctx, name)
	entries, silentStores := n.askStores(ctx, name, store)
	return merge(listings, entries), append(silentNodes, silentStores...)
}

// gatherRunning has the progress of only those that the nodes which answer are making.
func (n *node) gatherRunning(ctx context.Context) (running []located, unreachable []string) {
	var listings []listed
	for _, r := range askAll(ctx, n.listAt, append(leadersOf(n.otherClusters()), n.Self), askLimit, "") {
		if silent(r.Err) {
			unreachable = append(unreachable, r.From.Cluster)
		}
		for _, s := range r.Value.Journalled {
			if !s.Phase.Ended() {
				listings = append(listings, listed{s.Origin, snapshot.Listing{Journalled: []snapshot.Snapshot{s}}})
			}
		}
	}
	return merge(listings, nil), unreachable
}

// askStores lists one store other than the local one, or all of them for "".
func (n *node) askStores(ctx context.Context, name, store string) (entries []snapshot.Entry, unreachable []string) {
	stores := slices.DeleteFunc(slices.Sorted(maps.Keys(n.Stores)), func(s string) bool { return s == snapshot.Local || store != "" && s != store })
	for _, r := range fanout.Ask(ctx, stores, storeLimit, func(ctx context.Context, store string) ([]snapshot.Entry, error) {
		return n.Stores[store].List(ctx, name)
	}) {
		if entries = append(entries, r.Value...); r.Err != nil {
			unreachable = append(unreachable, "store "+r.From)
			n.Logger.WithError(r.Err).Debug("a store could not be listed")
		}
	}
	return entries, unreachable
}

// merge returns the newest first. The node that makes a snapshot speaks for it if it answers.
func merge(listings []listed, entries []snapshot.Entry) []located {
	best, answered := map[string]located{}, map[fleet.Place]bool{}
	for _, l := range listings {
		answered[l.from], entries = true, append(entries, l.Local...)
	}
	for _, entry := range entries {
		best[entry.Info.UID] = located{Snapshot: statusOf(entry), stored: true}
	}
	for _, l := range listings {
		for _, s := range l.Journalled {
			_, known := best[s.UID]
			// What is being undone may be whole in its store, and will not stay there.
			withdrawn := s.Phase == snapshot.Undoing || s.Phase == snapshot.Cancelled
			if s.Origin != l.from && (known && !withdrawn || answered[s.Origin]) {
				continue
			}
			if s.Origin != l.from && !s.Phase.Ended() {
				s.Conditions = []migration.Condition{{Type: migration.Waiting, Message: fmt.Sprintf("node %s makes it, and does not answer", s.Origin)}}
			}
			best[s.UID] = located{Snapshot: s}
		}
	}
	return slices.SortedFunc(maps.Values(best), func(a, b located) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(a.UID, b.UID))
	})
}

func statusOf(entry snapshot.Entry) snapshot.Snapshot {
	info := entry.Info
	if entry.Unusable != "" {
		s := snapshot.Snapshot{Info: info, Work: snapshot.Work{Phase: snapshot.Failed, Error: entry.Unusable}}
		if entry.Damaged {
			s.Conditions = []migration.Condition{{Type: snapshot.Damaged, Message: "take a new snapshot, and delete this one if it stays damaged: see docs/stores.md"}}
		}
		return s
	}
	s := snapshot.Snapshot{Info: info, Work: snapshot.Work{Phase: snapshot.Completed, Progress: wholeOf(info)}}
	if info.Store != snapshot.Local && !info.Encrypted {
		s.Conditions = []migration.Condition{{
			Type: snapshot.Unencrypted, Message: fmt.Sprintf("whoever can read store %s can read its objects and the hashes of its keys: set DROVER_STORE_KEY_FILE", info.Store),
		}}
	}
	return s
}

func wholeOf(info snapshot.Info) migration.Progress {
	return migration.Progress{
		BytesDone: info.Bytes, BytesTotal: info.Bytes, ShardsDone: info.Shards, ShardsTotal: info.Shards, ObjectsDone: info.Objects, ObjectsTotal: info.Objects,
	}
}
