package snapshot

import (
	"context"
	"regexp"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
)

// The conditions that only a restore from one of the host's backups has.
const (
	// NotCompared says that the backup recorded nothing to compare the objects with.
	NotCompared migration.ConditionType = "NotCompared"
	// OneReplica says that some shards had more replicas than the one that was taken.
	OneReplica migration.ConditionType = "OneReplica"
	// NoUsers says that the restored namespace has no DB user.
	NoUsers migration.ConditionType = "NoUsers"
)

// backupIDPattern is what the host allows, up to the length of a folder's name.
var backupIDPattern = regexp.MustCompile(`^[a-z0-9_-]{1,255}$`)

// BackupSource names one of the host's own backups.
type BackupSource struct {
	Backend string `json:"backend"`
	ID      string `json:"id"`
	// Namespace is the one to take. It is empty for a cluster without namespaces.
	Namespace string `json:"namespace,omitempty"`
}

func (b BackupSource) String() string { return b.Backend + "/" + b.ID }

// CheckBackupID accepts an id, which is then safe as a part of a path.
func CheckBackupID(id string) error {
	if !backupIDPattern.MatchString(id) {
		return fault.Invalid.Errorf("backup id %.140q is not 1 to 255 lower-case letters, digits, hyphens and underscores", id)
	}
	return nil
}

// check accepts the source of a namespace, whose name may be empty.
func (b BackupSource) check(namespace string) error {
	if err := fleet.CheckName("backup backend", b.Backend); err != nil {
		return err
	}
	if err := CheckBackupID(b.ID); err != nil {
		return err
	}
	if b.Namespace != "" {
		return fleet.CheckNamespace(b.Namespace)
	}
	if namespace == "" {
		return fault.Invalid.Errorf("name the namespace to take out of backup %s or, if it is of a cluster without namespaces, the namespace to make", b)
	}
	return nil
}

// Backup is what one of the host's backups has of a namespace.
type Backup struct {
	// Manifest has no checksums, answers or sizes of files, and its bytes are an estimate.
	Manifest Manifest
	// Blockers are what cannot come, and Conditions what an operator must know of the rest.
	Blockers   migration.Blockers
	Conditions []migration.Condition
	// Stage unpacks a shard of the manifest for a restore, as the shard with this id.
	Stage func(ctx context.Context, uid string, index int, as shard.ID, meter Meter) (shard.Manifest, error)
}
