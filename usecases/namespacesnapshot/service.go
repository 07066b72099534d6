package namespacesnapshot

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/namelist"
	"github.com/droverdb/drover/internal/snapshot"
)

// service implements snapshot.Service.
type service struct{ *node }

// homeOf finds the node that a namespace is at home on. cluster may be empty.
func (s service) homeOf(ctx context.Context, namespace, cluster string) (fleet.Place, error) {
	clusters := s.Peers.ClusterNames()
	if cluster != "" {
		if err := fleet.CheckCluster(cluster, clusters); err != nil {
			return fleet.Place{}, err
		}
		clusters = []string{cluster}
	}
	var homes []fleet.Place
	var missing, old []string
	deleting := false
	for _, r := range askAll(ctx, s.calls.Standing, leadersOf(clusters), askLimit, namespace) {
		switch deleting = deleting || r.Value.Deleting; {
		case errors.Is(r.Err, errors.ErrUnsupported):
			old = append(old, r.From.Cluster)
		case r.Err != nil && r.From.Cluster == s.Self.Cluster:
			// Another cluster's namespace of this name may be somebody else's.
			return fleet.Place{}, fault.Unavailable.Errorf("cluster %s cannot say whether it has namespace %s: %w", s.Self.Cluster, namespace, r.Err)
		case r.Err != nil:
			missing = append(missing, r.From.Cluster)
		case r.Value.Home != "":
			homes = append(homes, fleet.Place{Cluster: r.From.Cluster, Node: r.Value.Home})
		}
	}
	switch {
	case len(homes) == 1:
		return homes[0], s.Require(ctx, homes[0].Cluster)
	case len(homes) > 1:
		return fleet.Place{}, fault.Conflict.Errorf("clusters %s and %s each have a namespace named %s: say which with cluster", homes[0].Cluster, homes[1].Cluster, namespace)
	case len(missing) > 0:
		return fleet.Place{}, fault.Unavailable.Errorf("namespace %s is on none of the clusters that answer, and these do not: %s", namespace, namelist.Join(missing))
	case len(old) > 0:
		return fleet.Place{}, cmp.Or(s.Require(ctx, old[0]), fault.Unavailable.Errorf("cluster %s is being upgraded: try again", old[0]))
	case deleting:
		return fleet.Place{}, fault.Conflict.Errorf("namespace %s is being deleted", namespace)
	}
	return fleet.Place{}, fault.NotFound.Errorf("namespace %s does not exist on any of the clusters: %s", namespace, namelist.Join(clusters))
}

func (s service) ask(ctx context.Context, request snapshot.Request, dryRun bool) (snapshot.Taken, error) {
	home, err := s.homeOf(ctx, request.Namespace, request.Cluster)
	if err != nil {
		return snapshot.Taken{}, err
	}
	store := cmp.Or(request.Store, snapshot.Local)
	id, blockers := s.identifyStore(ctx, store, !dryRun)
	if len(blockers) > 0 {
		return snapshot.Taken{Plan: snapshot.Plan{Namespace: request.Namespace, Store: store, Node: home, Blockers: blockers}}, nil
	}
	return s.calls.Take(ctx, home, snapshot.Taking{Request: request, StoreID: id, DryRun: dryRun})
}

func (s service) Create(ctx context.Context, request snapshot.Request) (snapshot.Snapshot, error) {
	if err := request.Check(); err != nil {
		return snapshot.Snapshot{}, err
	}
	if request.Name != "" {
		if same, _ := s.gather(ctx, request.Name, ""); len(same) > 0 {
			return same[0].Snapshot, sameSnapshot(same[0].Snapshot, request)
		}
	}
	taken, err := s.ask(ctx, request, false)
	if err == nil && len(taken.Plan.Blockers) > 0 {
		err = taken.Plan.Blockers
	}
	return taken.Snapshot, err
}

func (s service) Plan(ctx context.Context, request snapshot.Request) (snapshot.Plan, error) {
	if err := request.Check(); err != nil {
		return snapshot.Plan{}, err
	}
	taken, err := s.ask(ctx, request, true)
	return taken.Plan, err
}

// findAll returns at least one snapshot. Only fleets that could not see each other give a name twice.
func (s service) findAll(ctx context.Context, name string) ([]located, error) {
	var found []located
	var unreachable []string
	if fleet.CheckName("name", name) == nil {
		found, unreachable = s.gather(ctx, name, "")
	}
	switch {
	case len(found) > 0:
		return found, nil
	case len(unreachable) > 0:
		return nil, fault.Unavailable.Errorf("snapshot %s is in none of the places that answer, and these do not: %s", name, namelist.Join(unreachable))
	}
	return nil, fault.NotFound.Errorf("there is no snapshot named %.140q: drover list snapshots shows those that are kept", name)
}

// find also knows a snapshot by "name.uid", which tells two of one name apart.
func (s service) find(ctx context.Context, name string) (located, error) {
	found, err := s.findAll(ctx, name)
	if at := len(name) - uidLength - 1; err != nil && at > 0 && name[at] == '.' {
		twins, _ := s.findAll(ctx, name[:at])
		if i := slices.IndexFunc(twins, func(l located) bool { return l.UID == name[at+1:] }); i >= 0 {
			return twins[i], nil
		}
	}
	if err != nil {
		return located{}, err
	}
	if len(found) > 1 {
		choices := make([]string, len(found))
		for i, l := range found {
			choices[i] = name + "." + l.UID + " (of " + l.Namespace + ", in " + l.Store + ")"
		}
		return located{}, fault.Conflict.Errorf("%d snapshots are named %s, so name one of these: %s", len(found), name, namelist.Join(choices))
	}
	return found[0], nil
}

func (s service) findCompleted(ctx context.Context, name string) (snapshot.Info, error) {
	found, err := s.find(ctx, name)
	switch {
	case err != nil || found.Phase == snapshot.Completed:
		return found.Info, err
	case found.IsDamaged():
		// That reads the damaged part again, which may have been repaired.
		_, _, err := s.open(ctx, found.Info)
		return found.Info, err
	case found.stored:
		return found.Info, fault.Permanent.Errorf("snapshot %s cannot be used: %s", name, found.Error)
	}
	return found.Info, fault.Conflict.Errorf("snapshot %s is %s, and not Completed", name, found.Phase)
}

func (s service) Get(ctx context.Context, name string) (snapshot.Snapshot, error) {
	found, err := s.find(ctx, name)
	return found.Snapshot, err
}

func (s service) List(ctx context.Context, filter snapshot.Filter) (snapshots []snapshot.Snapshot, _ []string, _ error) {
	if filter.Store != "" {
		if _, err := s.store(filter.Store); err != nil {
			return nil, nil, err
		}
	}
	var found []located
	var unreachable []string
	if filter.Running {
		found, unreachable = s.gatherRunning(ctx)
	} else {
		found, unreachable = s.gather(ctx, "", filter.Store)
	}
	for _, l := range found {
		if cmp.Or(filter.Namespace, l.Namespace) == l.Namespace && cmp.Or(filter.Store, l.Store) == l.Store {
			snapshots = append(snapshots, l.Snapshot)
		}
	}
	return snapshots, unreachable, context.Cause(ctx)
}

func (s service) Cancel(ctx context.Context, name string) (snapshot.Snapshot, error) {
	found, err := s.find(ctx, name)
	if err != nil {
		return found.Snapshot, err
	}
	if found.stored {
		return found.Snapshot, fault.Conflict.Errorf("snapshot %s has completed: delete it instead", name)
	}
	return s.calls.Cancel(ctx, found.Origin, found.UID)
}

func (s service) Delete(ctx context.Context, name string) (snapshot.Snapshot, error) {
	found, err := s.find(ctx, name)
	if err != nil {
		return found.Snapshot, err
	}
	if !found.Phase.Ended() {
		return found.Snapshot, fault.Conflict.Errorf("snapshot %s is %s: cancel it, or wait for it to end", name, found.Phase)
	}
	restores, _ := s.gatherRestores(ctx, "")
	if err := checkUnread(found.Info, restores); err != nil {
		return found.Snapshot, err
	}
	return found.Snapshot, s.discard(ctx, found)
}

func checkUnread(info snapshot.Info, restores []snapshot.Restore) error {
	if i := slices.IndexFunc(restores, func(r snapshot.Restore) bool { return !r.Phase.Ended() && r.Source.Name == info.Name }); i >= 0 {
		return fault.Conflict.Errorf("restore %s is reading snapshot %s: cancel that, or wait for it to end", restores[i].Name, info.Name)
	}
	return nil
}

// discard removes a snapshot that has ended.
func (n *node) discard(ctx context.Context, found located) (err error) {
	switch {
	case !found.stored:
		_, err = n.calls.Forget(ctx, found.Origin, found.UID)
	case found.Store == snapshot.Local:
		_, err = n.calls.Remove(ctx, found.Origin, found.Info)
	default:
		err = n.Stores[found.Store].Remove(ctx, found.Info)
		n.removed.Fire()
	}
	return err
}

func (s service) Verify(ctx context.Context, name string, from int64) (snapshot.Verification, error) {
	info, err := s.findCompleted(ctx, name)
	if err != nil {
		return snapshot.Verification{}, err
	}
	at := s.Self
	if info.Store == snapshot.Local {
		at = info.Origin
	}
	return s.calls.Verify(ctx, at, snapshot.Verifying{Info: info, From: from})
}

func (s service) askRestore(ctx context.Context, request snapshot.RestoreRequest, dryRun bool) (_ snapshot.Restored, err error) {
	source := snapshot.Info{Namespace: request.From.Namespace, Store: snapshot.Local}
	switch {
	case fromBackup(request):
		source = snapshot.Info{Namespace: request.From.Backup.Namespace}
	case source.Namespace != "":
		source.Origin, err = s.homeOf(ctx, source.Namespace, request.From.Cluster)
	default:
		source, err = s.findCompleted(ctx, request.From.Snapshot)
	}
	if err != nil {
		return snapshot.Restored{}, err
	}
	cluster := s.Self.Cluster
	if source.Store == snapshot.Local {
		cluster = source.Origin.Cluster
	}
	cluster = cmp.Or(request.Destination.Cluster, cluster)
	if err := fleet.CheckCluster(cluster, s.Peers.ClusterNames()); err != nil {
		return snapshot.Restored{}, err
	}
	if err := s.Require(ctx, cluster); err != nil {
		return snapshot.Restored{}, err
	}
	return s.calls.Restore(ctx, fleet.Place{Cluster: cluster}, snapshot.Restoring{Request: request, Source: source, DryRun: dryRun})
}

func (s service) Restore(ctx context.Context, request snapshot.RestoreRequest) (snapshot.Restore, error) {
	if err := request.Check(); err != nil {
		return snapshot.Restore{}, err
	}
	if request.Name != "" {
		if same, _ := s.gatherRestores(ctx, request.Name); len(same) > 0 {
			return same[0], sameRestore(same[0], request)
		}
	}
	restored, err := s.askRestore(ctx, request, false)
	if err == nil && len(restored.Plan.Blockers) > 0 {
		err = restored.Plan.Blockers
	}
	return restored.Restore, err
}

func (s service) PlanRestore(ctx context.Context, request snapshot.RestoreRequest) (snapshot.Plan, error) {
	if err := request.Check(); err != nil {
		return snapshot.Plan{}, err
	}
	restored, err := s.askRestore(ctx, request, true)
	return restored.Plan, err
}

func (s service) gatherRestores(ctx context.Context, name string) (found []snapshot.Restore, unreachable []string) {
	for _, r := range askAll(ctx, s.calls.Restores, leadersOf(s.Peers.ClusterNames()), askLimit, name) {
		if found = append(found, r.Value...); silent(r.Err) {
			unreachable = append(unreachable, r.From.Cluster)
		}
	}
	slices.SortFunc(found, func(a, b snapshot.Restore) int {
		return cmp.Or(b.CreatedAt.Compare(a.CreatedAt), cmp.Compare(a.UID, b.UID))
	})
	return found, unreachable
}

func (s service) GetRestore(ctx context.Context, name string) (snapshot.Restore, error) {
	var found []snapshot.Restore
	var unreachable []string
	if fleet.CheckName("name", name) == nil {
		found, unreachable = s.gatherRestores(ctx, name)
	}
	switch {
	case len(found) > 0:
		return found[0], nil
	case len(unreachable) > 0:
		return snapshot.Restore{}, fault.Unavailable.Errorf("restore %s is on none of the clusters that answer, and these do not: %s", name, namelist.Join(unreachable))
	}
	return snapshot.Restore{}, fault.NotFound.Errorf("there is no restore named %.140q: drover list restores shows those that are kept", name)
}

func (s service) ListRestores(ctx context.Context) ([]snapshot.Restore, []string, error) {
	found, unreachable := s.gatherRestores(ctx, "")
	return found, unreachable, context.Cause(ctx)
}

func (s service) CancelRestore(ctx context.Context, name string) (snapshot.Restore, error) {
	found, err := s.GetRestore(ctx, name)
	if err != nil {
		return found, err
	}
	return s.calls.CancelRestore(ctx, found.Destination, found.UID)
}
