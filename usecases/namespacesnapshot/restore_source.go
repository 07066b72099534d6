package namespacesnapshot

import (
	"context"
	"fmt"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
)

// BackupReader is a Storage that reads the host's own backups.
type BackupReader interface {
	// OpenBackup puts the collections of a cluster without namespaces into namespace.
	OpenBackup(ctx context.Context, source snapshot.BackupSource, namespace string) (snapshot.Backup, error)
}

// content is what a restore makes its namespace of.
type content struct {
	// manifest has the restore's names.
	manifest snapshot.Manifest
	// blockers and conditions are a backup's.
	blockers   migration.Blockers
	conditions []migration.Condition
	// stage readies a shard of the manifest to be installed, and returns its files.
	stage func(ctx context.Context, index int, meter snapshot.Meter) (shard.Manifest, error)
}

func fromBackup(r snapshot.RestoreRequest) bool { return r.From.Backup != snapshot.BackupSource{} }

// contentOf opens a restore's snapshot or backup.
func (n *node) contentOf(ctx context.Context, r snapshot.Restore) (content, error) {
	if fromBackup(r.Request) {
		return n.openBackup(ctx, r)
	}
	m, files, err := n.open(ctx, r.Source)
	if err != nil {
		return content{}, err
	}
	c := content{manifest: m.Renamed(r.Namespace)}
	c.stage = func(ctx context.Context, index int, meter snapshot.Meter) (shard.Manifest, error) {
		image := c.manifest.Shards[index].Manifest
		return image, n.Storage.StageFrom(ctx, r.UID, image, meteredFiles{files: files, images: m.Shards, meter: meter}, index)
	}
	return c, nil
}

func (n *node) openBackup(ctx context.Context, r snapshot.Restore) (content, error) {
	source := r.Request.From.Backup
	reader, ok := n.Storage.(BackupReader)
	if !ok {
		return content{}, fault.Permanent.Errorf("node %s cannot read backups", n.Self)
	}
	backup, err := reader.OpenBackup(ctx, source, r.Namespace)
	if err != nil {
		return content{}, fmt.Errorf("read backup %s on %s: %w", source, n.Self, err)
	}
	c := content{manifest: backup.Manifest.Renamed(r.Namespace), blockers: backup.Blockers, conditions: backup.Conditions}
	// Unlike a snapshot, a backup can be replaced by another of its name.
	if made := r.Receipt.MetadataDigest; made != "" && made != c.manifest.Catalog.Digest() {
		return content{}, fault.Permanent.Errorf("backup %s, as node %s reads it, is not the one that the restore began with", source, n.Self)
	}
	c.conditions = append(c.conditions, migration.Condition{
		Type:    snapshot.NotCompared,
		Message: "a backup records no count or digest of its objects, so the receipt has what was read from the active shards, compared with nothing",
	})
	if len(c.manifest.Catalog.Users) == 0 {
		c.conditions = append(c.conditions, migration.Condition{
			Type: snapshot.NoUsers, Message: "no DB user came: only a namespace's own do, if the backup has them, and under its own name",
		})
	}
	c.stage = func(ctx context.Context, index int, meter snapshot.Meter) (shard.Manifest, error) {
		return backup.Stage(ctx, r.UID, index, c.manifest.Shards[index].Shard, meter)
	}
	return c, nil
}
