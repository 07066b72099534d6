package namespacesnapshot

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/namelist"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// factsLimit bounds a node's walk over a namespace's files.
	factsLimit = time.Minute
	uidLength  = 26
)

func newUID() string { return strings.ToLower(rand.Text()[:uidLength]) }

// standing says whether this cluster serves a namespace, and where.
func (n *node) standing(ctx context.Context, _ fleet.Place, namespace string) (snapshot.Standing, error) {
	here, err := n.Peers.Standing(ctx, fleet.Place{Cluster: n.Self.Cluster}, namespace)
	if err != nil || here.Record.Role() != custody.RoleServing || !here.State.Live() {
		return snapshot.Standing{Deleting: here.State == catalog.Deleting && here.Record.Role() == custody.RoleServing}, err
	}
	c, err := n.Catalogs.Read(namespace)
	return snapshot.Standing{Home: c.Home}, err
}

// take journals a request that nothing blocks, as this node's work.
func (n *node) take(ctx context.Context, _ fleet.Place, t snapshot.Taking) (taken snapshot.Taken, err error) {
	request := t.Request
	request.Store = cmp.Or(request.Store, snapshot.Local)
	if err := cmp.Or(request.Check(), n.Raft.Barrier(ctx)); err != nil {
		return taken, err
	}
	draft, blockers, err := n.draft(ctx, request.Namespace, t.KeptBy)
	if err != nil {
		return taken, err
	}
	taken.Plan = snapshot.Plan{
		Namespace: request.Namespace, Store: request.Store, Node: n.Self, Shards: draft.Info.Shards, Bytes: draft.Info.Bytes,
		Blockers: append(blockers, n.storeBlockers(ctx, request.Store, t.StoreID)...),
	}
	if t.DryRun {
		draft.Catalog.Users, taken.Draft = nil, &draft
	}
	if t.DryRun || len(taken.Plan.Blockers) > 0 {
		return taken, nil
	}

	n.admitting.Lock()
	defer n.admitting.Unlock()
	if request.Name != "" {
		here, err := n.list(ctx, n.Self, request.Name)
		if err != nil {
			return taken, err
		}
		// A request that was sent twice may arrive when only the store still knows the first.
		entries, unreachable := n.askStores(ctx, request.Name, request.Store)
		if len(unreachable) > 0 {
			return taken, fault.Unavailable.Errorf("store %s cannot say whether it has a snapshot named %s", request.Store, request.Name)
		}
		if same := merge([]listed{{n.Self, here}}, entries); len(same) > 0 {
			taken.Snapshot = same[0].Snapshot
			return taken, sameSnapshot(taken.Snapshot, request)
		}
	}
	tenure, err := n.identify(ctx, request.Namespace, t.KeptBy, request.Store, t.StoreID)
	if err != nil {
		return taken, err
	}
	uid := newUID()
	taken.Snapshot, err = n.Snapshots.Update(ctx, uid, func(s *snapshot.Snapshot) error {
		if s.UID != "" {
			return nil
		}
		s.Info = snapshot.Info{
			Format: snapshot.Format, UID: uid, Name: cmp.Or(request.Name, request.Namespace+"-"+uid[:8]), Namespace: request.Namespace,
			Incarnation: tenure.Incarnation, Epoch: tenure.Epoch, Store: request.Store, Origin: n.Self, CreatedAt: time.Now().UTC(),
			KeepFor: request.KeepFor, Scheduled: request.Scheduled, Schedule: tenure.Schedule, Policy: tenure.Policy, History: tenure.History, KeptBy: t.KeptBy,
		}
		s.Phase, s.MaxBytesPerSecond = snapshot.Capturing, request.MaxBytesPerSecond
		return nil
	})
	return taken, err
}

func sameSnapshot(s snapshot.Snapshot, request snapshot.Request) error {
	if s.Namespace != request.Namespace || s.Store != cmp.Or(request.Store, snapshot.Local) || s.KeepFor != request.KeepFor {
		return fault.Conflict.Errorf("the name %s belongs to another snapshot, of %s in %s: choose another name, or send the same request again", s.Name, s.Namespace, s.Store)
	}
	return nil
}

// identify returns the tenure of a namespace, and gives it one if it has never needed an identity.
// Its history names the store before anything is sent there.
func (n *node) identify(ctx context.Context, namespace, keptBy, store, storeID string) (custody.Tenure, error) {
	if r, _ := n.Journal.Records.Get(namespace); keptBy != "" && keeps(r, keptBy) && !r.Migration.BetweenNodes() {
		m, history := r.Migration, r.Migration.History
		history.Through = min(history.Through, m.Epoch-1)
		return custody.Tenure{Incarnation: m.Incarnation, Epoch: m.Epoch - 1, Schedule: m.Schedule, Policy: m.Policy, History: history}, nil
	}
	fresh := newUID()
	r, err := n.Journal.Records.Update(ctx, namespace, func(r *custody.Record) error {
		if err := n.has(namespace, *r, keptBy); err != nil {
			return err
		}
		if r.Tenure == nil {
			r.Namespace, r.Tenure = namespace, &custody.Tenure{Incarnation: fresh}
			if m := r.Migration; m.Active() && m.Incarnation != "" {
				r.Tenure.Incarnation = m.Incarnation
			}
		}
		r.Tenure.History = r.Tenure.History.StoredIn(store, storeID)
		return nil
	})
	if err != nil {
		return custody.Tenure{}, err
	}
	if !n.Catalogs.State(namespace).Live() {
		// A deletion has overtaken the write, and the next namespace of this name is another.
		_, err = n.Journal.Records.Update(ctx, namespace, func(r *custody.Record) error {
			if r.Tenure != nil && r.Tenure.Incarnation == fresh {
				r.Tenure = nil
			}
			return nil
		})
		return custody.Tenure{}, errors.Join(fault.Conflict.Errorf("namespace %s is being deleted", namespace), err)
	}
	return *r.Tenure, nil
}

// has accepts a namespace that this cluster serves or, for the move that keeps it, has just moved.
func (n *node) has(namespace string, r custody.Record, keptBy string) error {
	if keptBy == "" && r.Role() != custody.RoleServing || keptBy != "" && !keeps(r, keptBy) || !n.Catalogs.State(namespace).Live() {
		return fault.NotFound.Errorf("cluster %s no longer serves namespace %s: it was deleted, or has moved", n.Self.Cluster, namespace)
	}
	if keptBy != "" {
		return nil // A namespace in a grace period may be drained off its node.
	}
	return r.CheckOpen()
}

// draft returns a manifest of the namespace without images, and what keeps it from being taken.
func (n *node) draft(ctx context.Context, namespace, keptBy string) (m snapshot.Manifest, blockers migration.Blockers, err error) {
	record, _ := n.Journal.Records.Get(namespace)
	if err := n.has(namespace, record, keptBy); err != nil {
		return m, nil, err
	}
	if m.Catalog, err = n.Catalogs.Read(namespace); err != nil {
		return m, nil, err
	}
	m.Info = snapshot.Info{Namespace: namespace, Store: snapshot.Local, Origin: n.Self}
	blockers = slices.Concat(uncapturable(m.Catalog), n.Catalogs.Busy(namespace))
	holders := slices.DeleteFunc(m.Catalog.Nodes(), func(name string) bool { return name == n.Self.Node || name == "" })
	for _, r := range askAll(ctx, n.Peers.Facts, nodesOf(n.Self.Cluster, append(holders, n.Self.Node)), factsLimit, namespace) {
		facts := r.Value
		if r.Err != nil {
			blockers = append(blockers, migration.Blocker{
				Code: "node_unreachable", Passing: true, Remedy: "start it with Drover, and list it in DROVER_PEERS",
				Message: fmt.Sprintf("node %s holds shards of %s, and does not answer on its peer listener (%v)", r.From, namespace, r.Err),
			})
			continue
		}
		blockers = append(blockers, facts.Blockers...)
		m.Info.Shards, m.Info.Bytes, m.Info.Objects = m.Info.Shards+int64(facts.Holding.Shards), m.Info.Bytes+facts.Holding.Bytes, m.Info.Objects+facts.Objects
		m.Host.MemoryBytes += facts.MemoryBytes
		if m.Host.Version == "" {
			m.Host.Version, m.Host.AsyncIndexing, m.Host.NestedFiltering, m.Host.NestedProperty = facts.HostVersion, facts.AsyncIndexing, facts.NestedFiltering, facts.NestedProperty
		} else if facts.Holding.Shards > 0 && facts.AsyncIndexing != m.Host.AsyncIndexing {
			blockers = append(blockers, migration.Blocker{
				Code: "indexing_mode", Remedy: "give them the same, since one node would restore all the shards",
				Message: fmt.Sprintf("the nodes that hold shards of %s differ in ASYNC_INDEXING", namespace),
			})
		}
	}
	return m, blockers, context.Cause(ctx)
}

// uncapturable names the shards that do not lie on exactly one node's disk.
func uncapturable(c catalog.Catalog) (blockers migration.Blockers) {
	var offloaded, replicated []string
	for _, collection := range c.Collections {
		for _, s := range collection.Shards {
			if s.Activity == catalog.Offloaded {
				offloaded = append(offloaded, collection.Name+"/"+s.Name)
			}
			if s.Replicated {
				replicated = append(replicated, collection.Name+"/"+s.Name)
			}
		}
	}
	if len(offloaded) > 0 {
		blockers = append(blockers, migration.Blocker{Code: "offloaded_tenant", Message: "these tenants are offloaded to an object store: " + namelist.Join(offloaded), Remedy: "make them inactive or active first"})
	}
	if len(replicated) > 0 {
		blockers = append(blockers, migration.Blocker{Code: "replicated_shard", Message: "these shards have more than one replica: " + namelist.Join(replicated), Remedy: "remove the extra replicas first"})
	}
	return blockers
}

// identifyStore returns a store's id as this node sees it, or why it has none.
func (n *node) identifyStore(ctx context.Context, name string, create bool) (string, migration.Blockers) {
	if name == snapshot.Local {
		return "", nil
	}
	store, err := n.store(name)
	if err != nil {
		return "", migration.Blockers{{Code: "unknown_store", Message: err.Error(), Remedy: "name one of them, or add it to DROVER_STORES on every node"}}
	}
	ctx, cancel := context.WithTimeout(ctx, storeLimit)
	defer cancel()
	id, err := store.Identify(ctx, create)
	if err != nil {
		return "", migration.Blockers{{
			Code: "store_unreachable", Passing: fault.KindOf(err) != fault.Permanent,
			Message: fmt.Sprintf("node %s cannot use store %s: %v", n.Self, name, err), Remedy: "check the store, and its entry in DROVER_STORES",
		}}
	}
	return id, nil
}

// storeBlockers keeps a snapshot out of a place where the node that was asked would never find it.
func (n *node) storeBlockers(ctx context.Context, name, callersID string) migration.Blockers {
	id, blockers := n.identifyStore(ctx, name, false)
	if len(blockers) == 0 && id != callersID {
		return migration.Blockers{{
			Code: "store_differs", Remedy: "give every node the same DROVER_STORES; a folder must be one that they all have mounted",
			Message: fmt.Sprintf("store %s is another place on node %s than on the node that was asked", name, n.Self),
		}}
	}
	return blockers
}

// cancel starts to undo a snapshot of this cluster.
func (n *node) cancel(ctx context.Context, _ fleet.Place, uid string) (snapshot.Snapshot, error) {
	if err := fleet.CheckName("uid", uid); err != nil {
		return snapshot.Snapshot{}, err
	}
	return n.Snapshots.Update(ctx, uid, func(s *snapshot.Snapshot) error {
		switch {
		case s.UID == "":
			return fault.Conflict.Errorf("the snapshot has completed: delete it instead")
		case s.Phase != snapshot.Undoing && !s.Phase.Ended():
			undo(&s.Work, "")
		}
		return nil
	})
}

// forget removes the record of a snapshot that failed or was cancelled.
func (n *node) forget(ctx context.Context, _ fleet.Place, uid string) (none, error) {
	if err := n.Snapshots.Delete(ctx, uid, func(s snapshot.Snapshot) bool { return s.Phase.Ended() }); err != nil {
		return none{}, err
	}
	askAll(ctx, n.Peers.Reach, n.members(), askLimit, n.Raft.Announce()) // So that no list shows it any more.
	return none{}, nil
}
