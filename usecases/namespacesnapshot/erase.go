package namespacesnapshot

import (
	"context"
	"errors"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/snapshot"
)

// Readers implements receipt.Snapshots.
func (n Node) Readers(ctx context.Context, incarnation string, cancel bool) (snapshots []snapshot.Snapshot, restores []snapshot.Restore, err error) {
	for _, s := range n.node.Snapshots.List() {
		if s.Incarnation != incarnation || s.Phase.Ended() {
			continue
		}
		if snapshots = append(snapshots, s); cancel && s.Phase != snapshot.Undoing {
			// One that has completed meanwhile is in its store.
			if _, failed := n.node.cancel(ctx, n.node.Self, s.UID); fault.KindOf(failed) != fault.Conflict {
				err = errors.Join(err, failed)
			}
		}
	}
	for _, r := range n.node.Restores.List() {
		if r.Source.Incarnation != incarnation || r.Phase == snapshot.Completed || r.Phase.Ended() && len(n.node.Owing(r.Namespace)) == 0 {
			continue
		}
		if restores = append(restores, r); cancel && !r.Phase.Ended() && r.Phase != snapshot.Opening && r.Phase != snapshot.Undoing {
			if failed := n.node.recordRestore(ctx, r.UID, r.Phase, func(r *snapshot.Restore) { undo(&r.Work, "its source is being erased") }); !errors.Is(failed, errOvertaken) {
				err = errors.Join(err, failed)
			}
		}
	}
	return snapshots, restores, err
}

// LocalSnapshots implements receipt.Snapshots.
func (n Node) LocalSnapshots(ctx context.Context) ([]snapshot.Entry, error) {
	if !n.node.Registry.Trusted("") {
		return nil, fault.Unavailable.Errorf("node %s is still starting", n.node.Self)
	}
	return n.node.local().List(ctx, "")
}

// EraseLocal implements receipt.Snapshots. It also removes what a crash has left half made or half removed.
func (n Node) EraseLocal(ctx context.Context, incarnation string) error {
	entries, err := n.LocalSnapshots(ctx)
	if err != nil || incarnation == "" {
		return err
	}
	for _, entry := range entries {
		if entry.Info.Incarnation == incarnation {
			_, failed := n.node.remove(ctx, n.node.Self, entry.Info)
			err = errors.Join(err, failed)
		}
	}
	return errors.Join(err, n.node.local().Sweep(ctx))
}
