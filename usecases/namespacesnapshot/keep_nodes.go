package namespacesnapshot

import (
	"context"
	"slices"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
)

// oldCopy is what a move between nodes has left on its old nodes: the shards as they
// were at the cutover, which the schema now gives to the new one. Nothing writes to
// them, and the host still applies changes of their collections. A shard that was
// added since is empty there. The zero oldCopy has no shard.
type oldCopy struct{ move *migration.Migration }

// oldCopyOf returns the zero oldCopy unless a move between nodes waits for this snapshot.
func (n *node) oldCopyOf(info snapshot.Info) oldCopy {
	if r, _ := n.Journal.Records.Get(info.Namespace); info.KeptBy != "" && keeps(r, info.KeptBy) && r.Migration.BetweenNodes() {
		return oldCopy{r.Migration}
	}
	return oldCopy{}
}

// nodeOf returns "" for a shard that did not move.
func (o oldCopy) nodeOf(id shard.ID) string {
	if o.move == nil {
		return ""
	}
	if node := o.move.Handover.Before.Node(id.Collection, id.Name); node != o.move.Destination.Node {
		return node
	}
	return ""
}

// place puts a catalog's shards on their old nodes. live says that some have no old copy.
func (o oldCopy) place(c catalog.Catalog) (_ catalog.Catalog, live bool) {
	c.Collections = slices.Clone(c.Collections)
	for i, collection := range c.Collections {
		shards := slices.Clone(collection.Shards)
		for j, s := range shards {
			if node := o.nodeOf(shard.ID{Collection: collection.Name, Name: s.Name}); node != "" {
				shards[j].Node = node
			} else {
				live = true
			}
		}
		c.Collections[i].Shards = shards
	}
	return c, live
}

// checkOldCopy keeps the empty shards of a wiped node from passing for the old copy.
// No loss is recorded for them, since the schema no longer has them here.
func (n *node) checkOldCopy(ctx context.Context, o oldCopy) error {
	if o.move == nil || n.Self == o.move.Destination {
		return nil
	}
	lost, err := n.LostSince(ctx, o.move.CreatedAt())
	if lost {
		return fault.Permanent.Errorf("node %s has lost its disk, and with it the old copy of %s", n.Self, o.move.Namespace)
	}
	return err
}
