package namespacesnapshot

import (
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

// historyOf returns the history that a restored namespace opens with.
func historyOf(r snapshot.Restore) fleet.History {
	switch source := r.Source; {
	case fromBackup(r.Request):
		history := fleet.History{}.Copy(fleet.BackupOf(source.Namespace))
		history.Through = r.Epoch
		return history
	case underOwnName(r):
		return source.History.Left(source.Epoch, r.Epoch, append([]string{source.Origin.Cluster}, r.OldAddresses...)...)
	default:
		return source.History.Copy(source.Incarnation)
	}
}
