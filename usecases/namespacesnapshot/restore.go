package namespacesnapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/namelist"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// cueLimit bounds a wait for the nodes, after which the step is tried again.
	cueLimit = 10 * time.Second
	// lookEvery is how often a leader asks after the node that copies.
	lookEvery = time.Second
)

// restoreSteps are those of the restores that mine selects.
func (n *node) restoreSteps(mine func(snapshot.Restore) bool, step func(context.Context, snapshot.Restore, *activity) error) steps {
	return steps{
		due: func() (uids []string) {
			for _, r := range n.Restores.List() {
				if mine(r) {
					uids = append(uids, r.UID)
				}
			}
			return uids
		},
		phase: func(uid string) snapshot.Phase {
			if r, ok := n.Restores.Get(uid); ok && mine(r) {
				return r.Phase
			}
			return ""
		},
		step: func(ctx context.Context, uid string, phase snapshot.Phase, a *activity) error {
			if r, _ := n.Restores.Get(uid); r.Phase == phase {
				return step(ctx, r, a)
			}
			return errOvertaken
		},
		fail: func(ctx context.Context, uid string, phase snapshot.Phase, reason string, a *activity) error {
			return n.recordRestore(ctx, uid, phase, func(r *snapshot.Restore) {
				r.Progress = a.status().Progress
				undo(&r.Work, reason)
			})
		},
	}
}

func (n *node) recordRestore(ctx context.Context, uid string, from snapshot.Phase, change func(*snapshot.Restore)) error {
	_, err := n.Restores.Update(ctx, uid, func(r *snapshot.Restore) error {
		if r.Phase != from {
			return errOvertaken
		}
		change(r)
		return nil
	})
	return err
}

// driveAll takes this cluster's restores to their ends.
func (n *node) driveAll(ctx context.Context) error {
	unfinished := func(r snapshot.Restore) bool { return !r.Phase.Ended() }
	return n.run(ctx, &n.driving, n.restoreSteps(unfinished, func(ctx context.Context, r snapshot.Restore, a *activity) error {
		switch r.Phase {
		case snapshot.Capturing:
			return n.awaitSource(ctx, r, a)
		case snapshot.Preparing:
			return n.prepare(ctx, r)
		case snapshot.Copying:
			return n.awaitCopy(ctx, r, a)
		case snapshot.Opening:
			return n.openRestored(ctx, r)
		case snapshot.Undoing:
			return n.undoRestore(ctx, r)
		case snapshot.Uploading, snapshot.Completed, snapshot.Cancelled, snapshot.Failed:
		}
		return fmt.Errorf("this version of Drover has no step for phase %q", r.Phase)
	}))
}

func (n *node) awaitSource(ctx context.Context, r snapshot.Restore, a *activity) error {
	source, err := n.takeAndWait(ctx, r.Source.Origin, snapshot.Taking{Request: snapshot.Request{Name: r.Source.Name, Namespace: r.Source.Namespace}}, func(source located) error {
		a.begin() // The snapshot has a stall limit of its own.
		for _, condition := range source.Conditions {
			a.note(condition.Type, condition.Message)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if source.Phase != snapshot.Completed {
		return fault.Permanent.Errorf("its snapshot of %s did not complete: %s %s", r.Source.Namespace, source.Phase, source.Error)
	}
	return n.recordRestore(ctx, r.UID, r.Phase, func(r *snapshot.Restore) { r.Source, r.Phase = source.Info, snapshot.Preparing })
}

// blocked fails the work for a lasting blocker, and has it wait out a passing one.
func blocked(blockers migration.Blockers) error {
	switch {
	case slices.ContainsFunc(blockers, func(b migration.Blocker) bool { return !b.Passing }):
		return fault.Permanent.Errorf("%w", blockers)
	case len(blockers) > 0:
		return blockers
	}
	return nil
}

// dropSource removes a clone's own snapshot. If that fails, its node finds it: see leftOver.
func (n *node) dropSource(ctx context.Context, r snapshot.Restore) []migration.Condition {
	if !isClone(r) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, cueLimit)
	defer cancel()
	source, err := n.follow(ctx, r.Source.Origin, r.Source.Name, func(source located) error {
		_, _ = n.calls.Cancel(ctx, source.Origin, source.UID) // It may have completed since; the next look shows.
		return nil
	})
	if err == nil && source.UID != "" {
		err = n.discard(ctx, source)
	}
	if err == nil {
		return nil
	}
	return []migration.Condition{{Type: migration.Waiting, Message: bounded(fmt.Errorf("its snapshot %s could not be removed at once, and is left to node %s: %w", r.Source.Name, r.Source.Origin, err))}}
}

// changeClaim changes a namespace's record. change gets nil unless the name is this restore's.
func (n *node) changeClaim(ctx context.Context, r snapshot.Restore, change func(*custody.Record, *custody.Restoring) error) (custody.Record, error) {
	return n.Journal.Records.Update(ctx, r.Namespace, func(record *custody.Record) error {
		return change(record, claimOf(*record, r.UID))
	})
}

func claimOf(record custody.Record, uid string) *custody.Restoring {
	if record.Restoring == nil || record.Restoring.UID != uid {
		return nil
	}
	return record.Restoring
}

func (n *node) cueAll(ctx context.Context, r snapshot.Restore, nodes []fleet.Place, limit time.Duration, await snapshot.Milestone) error {
	return failures(askAll(ctx, n.calls.Cue, nodes, limit, snapshot.Cue{UID: r.UID, Namespace: r.Namespace, Index: n.Raft.Announce(), Await: await}))
}

// claim makes the name this restore's own. Every gate has refused to create it
// since it was reserved, so if it is free after a drain, it stays free.
func (n *node) claim(ctx context.Context, r snapshot.Restore) error {
	record, err := n.changeClaim(ctx, r, func(record *custody.Record, ours *custody.Restoring) error {
		if ours == nil && record.Moving() {
			return fault.Permanent.Errorf("a move or another restore of a namespace named %s is under way on %s", r.Namespace, n.Self.Cluster)
		} else if ours == nil {
			record.Namespace, record.Restoring = r.Namespace, &custody.Restoring{UID: r.UID, Name: r.Name}
		}
		return nil
	})
	if err != nil || record.Restoring.Claimed {
		return err
	}
	if err := n.cueAll(ctx, r, n.members(), cueLimit, snapshot.Reserved); err != nil {
		return err
	}
	if n.Catalogs.State(r.Namespace) != catalog.Absent {
		return blocked(migration.Blockers{taken(n.Self.Cluster, r.Namespace, record)})
	}
	if owing := n.Owing(r.Namespace); len(owing) > 0 {
		return fmt.Errorf("these nodes have yet to sweep an earlier %s from their disks: %s", r.Namespace, namelist.Join(owing))
	}
	// Of two clusters that restore one customer at once, at least one sees the other now.
	if underOwnName(r) {
		if err := blocked(fleetBlockers(r, n.askOthers(ctx, r))); err != nil {
			return err
		}
	}
	_, err = n.changeClaim(ctx, r, func(_ *custody.Record, ours *custody.Restoring) error {
		if ours == nil {
			return errOvertaken
		}
		ours.Claimed = true
		return nil
	})
	return err
}

func (n *node) prepare(ctx context.Context, r snapshot.Restore) error {
	c, err := n.contentOf(ctx, r)
	if err != nil {
		return err
	}
	want := c.manifest.Catalog
	if err := blocked(slices.Concat(c.blockers, renameBlockers(r, c.manifest), n.Catalogs.Objections(want))); err != nil {
		return err
	}
	if err := n.claim(ctx, r); err != nil {
		return err
	}
	if err := n.cueAll(ctx, r, n.members(), cueLimit, snapshot.Claimed); err != nil {
		return err
	}
	if err := n.Catalogs.Create(ctx, r.Namespace, r.Destination.Node); err != nil {
		return err
	}
	if err := n.Catalogs.Level(ctx, want, r.Destination.Node); err != nil {
		return err
	}
	have, err := n.Catalogs.Read(r.Namespace)
	if err != nil {
		return err
	}
	if have.Digest() != want.Digest() {
		return errors.New("the schema, users or roles differ from the snapshot's after they were copied")
	}
	defer n.Raft.Announce()
	return n.recordRestore(ctx, r.UID, r.Phase, func(r *snapshot.Restore) {
		r.Phase, r.Receipt.MetadataDigest, r.Handover = snapshot.Copying, want.Digest(), migration.Handover{Suspended: want.State == catalog.Suspended}
		for _, collection := range want.Collections {
			if collection.Expiring {
				r.Handover.Expiring = append(r.Handover.Expiring, collection.Name)
			}
		}
	})
}

// awaitCopy only watches: the node records the next phase itself.
func (n *node) awaitCopy(ctx context.Context, r snapshot.Restore, a *activity) error {
	for {
		if err := event.Wait(ctx, nil, lookEvery); err != nil {
			return err
		}
		if err := failures(askAll(ctx, n.calls.Activity, []fleet.Place{r.Destination}, askLimit, r.UID)); err != nil {
			return fmt.Errorf("ask the node that takes the shards: %w", err)
		}
		a.begin()
	}
}

func (n *node) openRestored(ctx context.Context, r snapshot.Restore) error {
	if record, _ := n.Journal.Records.Get(r.Namespace); claimOf(record, r.UID) != nil {
		if err := n.Catalogs.Finish(ctx, r.Namespace, r.Handover); err != nil {
			return err
		}
	}
	if _, err := n.changeClaim(ctx, r, func(record *custody.Record, ours *custody.Restoring) error {
		if ours == nil {
			return nil
		}
		if record.Restoring = nil; underOwnName(r) {
			record.Own(custody.Tenure{Incarnation: r.Incarnation, Epoch: r.Epoch, Schedule: r.Source.Schedule, Policy: r.Policy, History: historyOf(r)})
		} else {
			record.Own(custody.Tenure{Incarnation: r.UID, Policy: r.Policy, History: historyOf(r)})
		}
		return nil
	}); err != nil {
		return err
	}
	_ = n.cueAll(ctx, r, n.members(), askLimit, snapshot.Released) // So that every node serves it once it shows Completed.
	untold, conditions := n.tellOldAddresses(ctx, r), n.dropSource(ctx, r)
	return n.recordRestore(ctx, r.UID, r.Phase, func(r *snapshot.Restore) {
		r.Phase, r.EndedAt, r.Handover, r.OldAddresses = snapshot.Completed, time.Now(), migration.Handover{}, untold
		r.Conditions = append(r.Conditions, conditions...)
	})
}

// tellOldAddresses returns those that have not heard.
func (n *node) tellOldAddresses(ctx context.Context, r snapshot.Restore) (untold []string) {
	redirect := snapshot.Redirect{Namespace: r.Namespace, To: custody.Claim{Incarnation: r.Incarnation, Epoch: r.Epoch, Owner: r.Destination}}
	for _, reply := range askAll(ctx, n.calls.Redirect, leadersOf(r.OldAddresses), askLimit, redirect) {
		if reply.Err != nil {
			untold = append(untold, reply.From.Cluster)
		}
	}
	return untold
}

// redirect points to a restored namespace, unless this cluster has one of that name, or knows better.
func (n *node) redirect(ctx context.Context, from fleet.Place, to snapshot.Redirect) (none, error) {
	ctx, err := n.Raft.Lead(ctx)
	if err != nil {
		return none{}, err
	}
	if err := errors.Join(fleet.CheckNamespace(to.Namespace), fleet.CheckName("incarnation", to.To.Incarnation)); err != nil {
		return none{}, err
	}
	if to.To.Owner.Cluster != from.Cluster || from.Cluster == n.Self.Cluster {
		return none{}, fault.Invalid.Errorf("only another cluster can say that it has restored %s", to.Namespace)
	}
	_, err = n.Journal.Records.Update(ctx, to.Namespace, func(r *custody.Record) error {
		if known, _ := r.Pointer(to.To.Incarnation); n.Catalogs.State(to.Namespace) == catalog.Absent && !r.Moving() && known.Epoch < to.To.Epoch {
			r.Namespace = to.Namespace
			r.HandOver(to.To)
		}
		return nil
	})
	askAll(ctx, n.Peers.Reach, n.members(), askLimit/2, n.Raft.Announce())
	return none{}, err
}

func (n *node) undoRestore(ctx context.Context, r snapshot.Restore) error {
	if record, _ := n.Journal.Records.Get(r.Namespace); claimOf(record, r.UID) != nil && record.Restoring.Claimed {
		// So that no shard is put in place during the deletion. A node that is down reads the journal first.
		_ = n.cueAll(ctx, r, []fleet.Place{r.Destination}, cueLimit, snapshot.Stopped)
		if n.Catalogs.State(r.Namespace).Live() {
			if err := n.Catalogs.MarkDeleting(ctx, r.Namespace); err != nil {
				return err
			}
		}
		limited, cancel := context.WithTimeout(ctx, cueLimit)
		defer cancel()
		if event.Poll(limited, func() bool { return n.Catalogs.State(r.Namespace) == catalog.Absent }) != nil {
			return fmt.Errorf("what was restored is being deleted; drover status %s shows how far", r.Namespace)
		}
	}
	if _, err := n.changeClaim(ctx, r, func(record *custody.Record, ours *custody.Restoring) error {
		if ours != nil {
			record.Restoring = nil
		}
		return nil
	}); err != nil {
		return err
	}
	_ = n.cueAll(ctx, r, n.members(), askLimit, snapshot.Released) // So that the name is free on every node once this has ended.
	conditions := n.dropSource(ctx, r)
	return n.recordRestore(ctx, r.UID, r.Phase, func(r *snapshot.Restore) {
		r.Conditions, r.Receipt, r.Handover, r.OldAddresses = conditions, migration.Receipt{}, migration.Handover{}, nil
		undone(&r.Work)
	})
}

// cue returns once this node has come to a milestone of a restore.
func (n *node) cue(ctx context.Context, from fleet.Place, cue snapshot.Cue) (none, error) {
	if from.Cluster != n.Self.Cluster {
		return none{}, fault.Conflict.Errorf("node %s takes this call only from its own cluster", n.Self)
	}
	if err := n.Raft.AwaitApplied(ctx, cue.Index); err != nil {
		return none{}, err
	}
	err := event.Poll(ctx, func() bool {
		claim := claimOf(n.Registry.Get(cue.Namespace), cue.UID)
		switch cue.Await {
		case snapshot.Reserved:
			return claim != nil
		case snapshot.Claimed:
			return claim != nil && claim.Claimed
		case snapshot.Stopped:
			r, _ := n.Restores.Get(cue.UID)
			return r.Phase == snapshot.Undoing && n.copying.get(cue.UID) == nil
		case snapshot.Released:
			return claim == nil
		}
		return false
	})
	if err == nil && cue.Await == snapshot.Reserved {
		err = n.Gate.Drain(ctx, cue.Namespace)
	}
	return none{}, err
}
