package namespacesnapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/snapshot"
)

// takeAll makes the snapshots that were asked of this node.
func (n *node) takeAll(ctx context.Context) error {
	mine := func(s snapshot.Snapshot) bool { return s.Origin.Node == n.Self.Node && !s.Phase.Ended() }
	return n.run(ctx, &n.taking, steps{
		due: func() (uids []string) {
			for _, s := range n.Snapshots.List() {
				if mine(s) {
					uids = append(uids, s.UID)
				}
			}
			return uids
		},
		phase: func(uid string) snapshot.Phase {
			if s, _ := n.Snapshots.Get(uid); mine(s) {
				return s.Phase
			}
			return ""
		},
		step: func(ctx context.Context, uid string, phase snapshot.Phase, a *activity) error {
			switch s, _ := n.Snapshots.Get(uid); {
			case s.Phase != phase:
				return errOvertaken
			case phase == snapshot.Capturing:
				return n.keepLocally(ctx, s, a)
			case phase == snapshot.Uploading:
				return n.upload(ctx, s, a)
			case phase == snapshot.Undoing:
				return n.undoSnapshot(ctx, s, a)
			}
			return fmt.Errorf("this version of Drover has no step for phase %q", phase)
		},
		fail: func(ctx context.Context, uid string, phase snapshot.Phase, reason string, _ *activity) error {
			return n.recordSnapshot(ctx, uid, phase, func(s *snapshot.Snapshot) { undo(&s.Work, reason) })
		},
	})
}

func (n *node) recordSnapshot(ctx context.Context, uid string, from snapshot.Phase, change func(*snapshot.Snapshot)) error {
	_, err := n.Snapshots.Update(ctx, uid, func(s *snapshot.Snapshot) error {
		if s.Phase != from {
			return errOvertaken
		}
		change(s)
		return nil
	})
	return err
}

// complete leaves the snapshot to its store, unless a cancel has come first.
func (n *node) complete(ctx context.Context, s snapshot.Snapshot) error {
	return n.Snapshots.Delete(ctx, s.UID, func(now snapshot.Snapshot) bool { return now.Phase == s.Phase })
}

// stored looks for a snapshot that an earlier try may have finished.
func stored(ctx context.Context, store snapshot.Store, info snapshot.Info) (_ snapshot.Info, found bool, _ error) {
	entries, err := store.List(ctx, info.Name)
	i := slices.IndexFunc(entries, func(e snapshot.Entry) bool { return e.Info.UID == info.UID && e.Unusable == "" })
	if i < 0 {
		return info, false, err
	}
	return entries[i].Info, true, err
}

func (n *node) keepLocally(ctx context.Context, s snapshot.Snapshot, a *activity) error {
	release, err := n.takeSlot(ctx, snapshot.Capturing, a)
	if err != nil {
		return err
	}
	defer release()
	info, found, err := stored(ctx, n.local(), s.Info)
	if err != nil {
		return err
	}
	if !found {
		m, files, err := n.captureMoment(ctx, s.Info, a)
		if err != nil {
			return err
		}
		a.expect(m.Info, 0)
		if info, err = n.local().Put(ctx, m, files, a); err != nil {
			return err
		}
	}
	if s.Store == snapshot.Local {
		return n.complete(ctx, s)
	}
	info.BytesAdded = 0
	a.expect(info, s.MaxBytesPerSecond)
	return n.recordSnapshot(ctx, s.UID, s.Phase, func(s *snapshot.Snapshot) { s.Info, s.Phase = info, snapshot.Uploading })
}

func (n *node) upload(ctx context.Context, s snapshot.Snapshot, a *activity) error {
	release, err := n.takeSlot(ctx, snapshot.Uploading, a)
	if err != nil {
		return err
	}
	defer release()
	store, err := n.store(s.Store)
	if err != nil {
		return err
	}
	_, found, err := stored(ctx, store, s.Info)
	if err != nil {
		return err
	}
	if !found {
		m, files, err := n.local().Open(ctx, s.Info)
		if err != nil {
			return err
		}
		m.Info = s.Info
		a.expect(m.Info, s.MaxBytesPerSecond)
		if _, err := store.Put(ctx, m, files, a); err != nil {
			return err
		}
	}
	if err := n.local().Remove(ctx, s.Info); err != nil {
		return err
	}
	return n.complete(ctx, s)
}

// undoSnapshot does not wait for a store that is away: its next sweep finds an abandoned upload.
func (n *node) undoSnapshot(ctx context.Context, s snapshot.Snapshot, a *activity) error {
	if err := n.local().Remove(ctx, s.Info); err != nil {
		return err
	}
	var conditions []migration.Condition
	if store := n.Stores[s.Store]; store != nil && s.Store != snapshot.Local {
		limited, cancel := context.WithTimeout(ctx, storeLimit)
		defer cancel()
		if err := store.Remove(limited, s.Info); err != nil {
			conditions = []migration.Condition{{Type: migration.Waiting, Message: bounded(errors.Join(errors.New("what was uploaded goes when the store can be swept"), err))}}
		}
		n.removed.Fire()
	}
	return n.recordSnapshot(ctx, s.UID, s.Phase, func(s *snapshot.Snapshot) {
		s.Progress, s.Conditions = a.status().Progress, conditions
		undone(&s.Work)
	})
}
