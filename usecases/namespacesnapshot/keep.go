package namespacesnapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
)

// keeps reports whether a move has committed, and is to leave a snapshot of the copy here.
func keeps(r custody.Record, uid string) bool {
	m := r.Migration
	return m.Active() && m.UID == uid && m.KeepOrigin > 0 && (r.Role() == custody.RoleSuperseded || m.BetweenNodes() && m.Phase == migration.OriginCleanup)
}

// keeperOf returns the old home node, unless only others had the shards that moved.
func keeperOf(m migration.Migration) fleet.Place {
	if sources := m.Handover.Sources; len(sources) > 0 && !slices.Contains(sources, m.Origin.Node) {
		return fleet.Place{Cluster: m.Origin.Cluster, Node: sources[0]}
	}
	return m.Origin
}

// MayKeep implements namespacemigration.Keeper.
func (n Node) MayKeep(ctx context.Context, cluster string) error { return n.node.Require(ctx, cluster) }

// Keep implements namespacemigration.Keeper.
func (n Node) Keep(ctx context.Context, m migration.Migration) (string, error) {
	request := snapshot.Request{Name: fmt.Sprintf("%s-kept-%.8s", m.Namespace, m.UID), Namespace: m.Namespace, KeepFor: m.KeepOrigin}
	kept, err := n.node.takeAndWait(ctx, keeperOf(m), snapshot.Taking{Request: request, KeptBy: m.UID}, func(s located) error {
		if i := slices.IndexFunc(s.Conditions, func(c migration.Condition) bool { return c.Type == migration.Retrying }); i >= 0 {
			return errors.New(s.Conditions[i].Message)
		}
		return nil
	})
	if err != nil || kept.Phase == snapshot.Completed {
		return request.Name, err
	}
	// That frees the name for the next try.
	return "", errors.Join(fmt.Errorf("snapshot %s did not complete: %s %s", request.Name, kept.Phase, kept.Error), n.node.discard(ctx, kept))
}

// Earlier returns, by their paths in the shard, the sealed files of this node's latest
// local snapshot that an arriving image may have too. The mover compares their
// checksums, so a wrong guess costs only time.
func (n Node) Earlier(ctx context.Context, namespace string, image shard.Manifest) map[string]string {
	entries, _ := n.node.local().List(ctx, "")
	entries = slices.DeleteFunc(entries, func(e snapshot.Entry) bool { return e.Info.Namespace != namespace || e.Unusable != "" })
	if len(entries) == 0 {
		return nil
	}
	latest := slices.MaxFunc(entries, func(a, b snapshot.Entry) int { return a.Info.CreatedAt.Compare(b.Info.CreatedAt) })
	o, _ := n.node.openLocal(ctx, latest.Info)
	index := slices.IndexFunc(o.manifest.Shards, func(kept snapshot.Image) bool { return kept.Shard == image.Shard })
	if index < 0 || o.files == nil {
		return nil
	}
	sizes, paths := map[string]int64{}, map[string]string{}
	for _, file := range image.Files {
		sizes[file.Path] = file.Size
	}
	for i, file := range o.manifest.Shards[index].Files {
		// A shorter file would be appended to, and the snapshot with it.
		if file.Size == 0 || file.Size != sizes[file.Path] || !snapshot.Shareable(file) {
			continue
		}
		if path, err := o.files.Path(ctx, snapshot.FileRef{Shard: index, File: i}); err == nil && path != "" {
			paths[file.Path] = path
		}
	}
	return paths
}
