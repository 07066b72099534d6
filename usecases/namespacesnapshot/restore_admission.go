package namespacesnapshot

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/namelist"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/namespacemigration"
)

const (
	// deletionWait is how long a restore waits for a deletion of its name, so that one straight after it is not refused.
	deletionWait = 5 * time.Second
	nameTaken    = "name_taken"
	// clonePrefix and a clone's UID name its own snapshot.
	clonePrefix = "clone-"
)

// restore journals a request that nothing blocks.
func (n *node) restore(ctx context.Context, _ fleet.Place, call snapshot.Restoring) (restored snapshot.Restored, err error) {
	if ctx, err = n.Raft.Lead(ctx); err != nil {
		return restored, err
	}
	request := call.Request
	if err := request.Check(); err != nil {
		return restored, err
	}
	uid := newUID()
	r := snapshot.Restore{UID: uid, Namespace: cmp.Or(request.Namespace, call.Source.Namespace), CreatedAt: time.Now().UTC(), Request: request, Source: call.Source}
	r.Name, r.Phase = cmp.Or(request.Name, r.Namespace+"-"+uid[:8]), snapshot.Preparing
	if isClone(r) {
		r.Source.Name, r.Phase = clonePrefix+uid, snapshot.Capturing
	}
	if fromBackup(request) {
		// A backup does not say which customer of that name it is of.
		r.Source.Incarnation = newUID()
	}
	plan, planErr := n.planRestore(ctx, &r)

	n.admitting.Lock()
	defer n.admitting.Unlock()
	for _, other := range n.Restores.List() {
		if other.Name == request.Name && !call.DryRun {
			return snapshot.Restored{Restore: other}, sameRestore(other, request)
		}
		if other.Namespace == r.Namespace && !other.Phase.Ended() {
			plan.Blockers = append(slices.DeleteFunc(plan.Blockers, func(b migration.Blocker) bool { return b.Code == nameTaken }), migration.Blocker{
				Code: nameTaken, Message: fmt.Sprintf("restore %s is making a namespace named %s on %s", other.Name, r.Namespace, n.Self.Cluster), Remedy: "wait for it to end, or cancel it",
			})
		}
	}
	if restored.Plan = plan; planErr != nil || call.DryRun || len(plan.Blockers) > 0 {
		return restored, planErr
	}
	restored.Restore, err = n.Restores.Update(ctx, uid, func(now *snapshot.Restore) error {
		if now.UID == "" {
			*now = r
		}
		return nil
	})
	return restored, err
}

func isClone(r snapshot.Restore) bool { return r.Request.From.Namespace != "" }

// underOwnName reports whether the restored namespace is the snapshot's own customer.
func underOwnName(r snapshot.Restore) bool { return r.Namespace == r.Source.Namespace }

func sameRestore(r snapshot.Restore, request snapshot.RestoreRequest) error {
	if len(request.LostClusters) == 0 {
		request.LostClusters = nil
	}
	if !reflect.DeepEqual(r.Request, request) {
		return fault.Conflict.Errorf("the name %s belongs to another restore, of %s to %s: choose another name, or send the same request again", r.Name, r.Namespace, r.Destination)
	}
	return nil
}

// planRestore finds every blocker at once, and fills in the restore's node and tenure.
func (n *node) planRestore(ctx context.Context, r *snapshot.Restore) (plan snapshot.Plan, err error) {
	plan = snapshot.Plan{Namespace: r.Namespace, Store: r.Source.Store}
	var m snapshot.Manifest
	if isClone(*r) {
		taken, err := n.calls.Take(ctx, r.Source.Origin, snapshot.Taking{Request: snapshot.Request{Namespace: r.Source.Namespace}, DryRun: true})
		if err != nil || taken.Draft == nil {
			return plan, cmp.Or(err, fault.Unavailable.Errorf("node %s did not describe %s", r.Source.Origin, r.Source.Namespace))
		}
		m, plan.Blockers = *taken.Draft, taken.Plan.Blockers
	} else if fromBackup(r.Request) {
		c, err := n.openBackup(ctx, *r)
		if err != nil {
			return plan, err
		}
		m, plan.Blockers, r.Source.Origin = c.manifest, c.blockers, c.manifest.Info.Origin
	} else if _, plan.Blockers = n.identifyStore(ctx, r.Source.Store, false); len(plan.Blockers) > 0 {
		return plan, nil
	} else if m, _, err = n.open(ctx, r.Source); err != nil {
		return plan, err
	}
	plan.Shards, plan.Bytes = m.Info.Shards, m.Info.Bytes
	var forbidden migration.Blockers
	if r.Policy, forbidden, err = n.policyFor(ctx, *r); err != nil {
		return plan, err
	}
	plan.Blockers = slices.Concat(forbidden, plan.Blockers, renameBlockers(*r, m))

	waiting, cancel := context.WithTimeout(ctx, deletionWait)
	defer cancel()
	_ = event.Poll(waiting, func() bool { return n.Catalogs.State(r.Namespace) != catalog.Deleting }) // The assessment says so.
	others := n.askOthers(ctx, *r)
	for slices.ContainsFunc(others, func(o standingReply) bool { return o.Value.State == catalog.Deleting }) && event.Wait(waiting, nil, deletionWait/50) == nil {
		others = n.askOthers(ctx, *r)
	}
	there, err := n.assess(ctx, *r, m.Renamed(r.Namespace))
	if err != nil {
		return plan, err
	}
	plan.Node, plan.Blockers = fleet.Place{Cluster: n.Self.Cluster, Node: there.Node}, slices.Concat(plan.Blockers, fleetBlockers(*r, others), there.Blockers)
	r.Destination = plan.Node
	if underOwnName(*r) {
		n.succeed(r, others)
	}
	return plan, nil
}

func renameBlockers(r snapshot.Restore, m snapshot.Manifest) migration.Blockers {
	shards := m.UnfinishedReindexes()
	if underOwnName(r) || len(shards) == 0 {
		return nil
	}
	return migration.Blockers{{
		Code: "reindex_unfinished", Remedy: "restore it under its own name, or take a snapshot once that work has finished",
		Message: "the host has begun to rebuild an index, under the old name, in these shards: " + namelist.Join(shards),
	}}
}

// assess is the destination's half of a move's preflight. It prefers the node of a
// local snapshot, where sealed files are shared and take no room.
func (n *node) assess(ctx context.Context, r snapshot.Restore, m snapshot.Manifest) (there namespacemigration.Assessment, err error) {
	try := func(on string) (namespacemigration.Assessment, error) {
		facts := namespacemigration.Facts{
			HostVersion: m.Host.Version, AsyncIndexing: m.Host.AsyncIndexing, NestedFiltering: m.Host.NestedFiltering, NestedProperty: m.Host.NestedProperty,
			MemoryBytes: m.Host.MemoryBytes, Objects: m.Info.Objects, Holding: fleet.Holding{Shards: int(m.Info.Shards), Bytes: m.Info.Bytes},
		}
		at := fleet.Place{Cluster: n.Self.Cluster, Node: on}
		if r.Source.Store == snapshot.Local && at == r.Source.Origin {
			facts.Holding.Bytes = 0
		}
		return n.Peers.Assess(ctx, at, namespacemigration.Proposal{
			Destination: at, Catalog: m.Catalog, Sources: map[string]namespacemigration.Facts{r.Source.Origin.Node + ", which took the snapshot,": facts},
		})
	}
	wanted := r.Request.Destination.Node
	if wanted == "" && r.Source.Store == snapshot.Local && r.Source.Origin.Cluster == n.Self.Cluster {
		if there, err = try(r.Source.Origin.Node); err == nil && len(there.Blockers) == 0 {
			return there, nil
		}
	}
	there, err = try(wanted)
	for i, b := range there.Blockers {
		if b.Code == nameTaken && !b.Passing {
			here, _ := n.Journal.Records.Get(r.Namespace)
			there.Blockers[i] = taken(n.Self.Cluster, r.Namespace, here)
		}
	}
	return there, err
}

func taken(cluster, namespace string, r custody.Record) migration.Blocker {
	if r.Deletion.InGrace() {
		// Deleting it to make way would lose all that it has gained since the snapshot.
		return migration.Blocker{
			Code: nameTaken, Message: fmt.Sprintf("cluster %s keeps the deleted namespace %s until %s", cluster, namespace, r.Deletion.DueAt.Format(time.RFC3339)),
			Remedy: fmt.Sprintf("get it back whole with drover undelete %s, choose another name, or end the grace period with drover delete %[1]s --grace 0", namespace),
		}
	}
	return migration.Blocker{
		Code: nameTaken, Message: fmt.Sprintf("cluster %s has a namespace named %s, and a restore never overwrites", cluster, namespace),
		Remedy: "choose another name, or delete that namespace first",
	}
}

type standingReply = fanout.Reply[fleet.Place, namespacemigration.Standing]

// askOthers asks every other cluster that is not lost about the restore's name.
func (n *node) askOthers(ctx context.Context, r snapshot.Restore) []standingReply {
	replies := askAll(ctx, n.Peers.Standing, leadersOf(n.otherClusters()), askLimit, r.Namespace)
	// One that answers is not lost, whatever was said.
	return slices.DeleteFunc(replies, func(o standingReply) bool {
		return o.Err != nil && slices.Contains(r.Request.LostClusters, o.From.Cluster)
	})
}

// fleetBlockers keeps a name to one cluster. Only under its own name could a
// customer's keys open two namespaces, so only then must every cluster answer.
func fleetBlockers(r snapshot.Restore, others []standingReply) (blockers migration.Blockers) {
	for _, o := range others {
		switch cluster := o.From.Cluster; {
		case o.Err != nil && underOwnName(r):
			blockers = append(blockers, migration.Blocker{
				Code: "cluster_unreachable", Passing: true, Message: fmt.Sprintf("cluster %s may still have %s, and does not answer (%v)", cluster, r.Namespace, o.Err),
				Remedy: "bring it back or, if it is gone for good, name it in lost_clusters",
			})
		case o.Value.State == catalog.Deleting:
			blockers = append(blockers, migration.Blocker{
				Code: nameTaken, Passing: true, Message: fmt.Sprintf("cluster %s is still deleting a namespace named %s", cluster, r.Namespace), Remedy: "wait for that to end",
			})
		case o.Value.State.Live() || o.Value.Record.Moving():
			blockers = append(blockers, taken(cluster, r.Namespace, o.Value.Record))
		}
	}
	return blockers
}

// succeed gives a restore the snapshot's incarnation, and an epoch above any that
// it has had. A cluster forgets the epoch of a namespace that it deletes, so the
// clock stands in for those.
func (n *node) succeed(r *snapshot.Restore, others []standingReply) {
	r.Incarnation, r.Epoch = r.Source.Incarnation, max(r.Source.Epoch+1, uint64(time.Now().UnixMilli())) //nolint:gosec // It is after 1970.
	here, _ := n.Journal.Records.Get(r.Namespace)
	addresses := []string{r.Source.Origin.Cluster}
	for _, o := range append(others, standingReply{From: n.Self, Value: namespacemigration.Standing{Record: here}}) {
		if pointer, ok := o.Value.Record.Pointer(r.Incarnation); ok {
			r.Epoch, addresses = max(r.Epoch, pointer.Epoch+1), append(addresses, o.From.Cluster, pointer.Owner.Cluster)
		}
	}
	for _, o := range others {
		if slices.Contains(addresses, o.From.Cluster) {
			r.OldAddresses = append(r.OldAddresses, o.From.Cluster)
		}
	}
}

// restores lists this cluster's, or the one of a name.
func (n *node) restores(ctx context.Context, _ fleet.Place, name string) ([]snapshot.Restore, error) {
	ctx, err := n.Raft.Lead(ctx)
	if err != nil {
		return nil, err
	}
	var found []snapshot.Restore
	for _, r := range fanout.Ask(ctx, slices.DeleteFunc(n.Restores.List(), func(r snapshot.Restore) bool { return name != "" && r.Name != name }), askLimit/2, n.withActivity) {
		found = append(found, r.Value)
	}
	return found, nil
}

func (n *node) withActivity(ctx context.Context, r snapshot.Restore) (snapshot.Restore, error) {
	r.Conditions = slices.Concat(r.Conditions, n.driving.get(r.UID).status().Conditions)
	if r.Phase == snapshot.Copying {
		live, _ := n.calls.Activity(ctx, r.Destination, r.UID) // The driver says if the node is silent.
		r.Progress, r.Conditions = live.Progress, append(r.Conditions, live.Conditions...)
	}
	if r.Phase == snapshot.Completed && len(r.OldAddresses) > 0 {
		r.Conditions = append(r.Conditions, migration.Condition{Type: migration.Waiting, Message: "these clusters have yet to learn where it is now: " + namelist.Join(r.OldAddresses)})
	}
	return r, nil
}

func (n *node) cancelRestore(ctx context.Context, _ fleet.Place, uid string) (snapshot.Restore, error) {
	ctx, err := n.Raft.Lead(ctx)
	if err != nil {
		return snapshot.Restore{}, err
	}
	return n.Restores.Update(ctx, uid, func(r *snapshot.Restore) error {
		switch {
		case r.UID == "":
			return fault.NotFound.Errorf("the restore is no longer kept")
		case r.Phase == snapshot.Opening || r.Phase == snapshot.Completed:
			return fault.Conflict.Errorf("restore %s has verified %s, and it opens: to undo that, delete the namespace", r.Name, r.Namespace)
		case r.Phase != snapshot.Undoing && !r.Phase.Ended():
			undo(&r.Work, "")
		}
		return nil
	})
}
