package namespacesnapshot

import (
	"context"
	"errors"
	"fmt"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/shardmover"
)

// maxConditions bounds the shards that a restore reports on.
const maxConditions = 20

// errNotMended means that a copy's objects could not be indexed again, after which it is of no use.
var errNotMended = errors.New("index the objects that its files lack")

// verdict is what verifying one restored shard found.
type verdict struct {
	checksum  shard.Checksum
	questions int64
	bytes     int64
	// worse says how an index answers worse than the live one did.
	worse string
}

// copyAll takes the shards of the restores that come to this node.
func (n *node) copyAll(ctx context.Context) error {
	return n.run(ctx, &n.copying, n.restoreSteps(n.copiesHere, n.copyShards))
}

func (n *node) copiesHere(r snapshot.Restore) bool {
	return r.Phase == snapshot.Copying && r.Destination.Node == n.Self.Node
}

func (n *node) activity(_ context.Context, _ fleet.Place, uid string) (snapshot.Activity, error) {
	return n.copying.get(uid).status(), nil
}

func (n *node) copyShards(ctx context.Context, r snapshot.Restore, a *activity) error {
	release, err := n.takeSlot(ctx, snapshot.Copying, a)
	if err != nil {
		return err
	}
	defer release()
	c, err := n.contentOf(ctx, r)
	if err == nil {
		err = blocked(c.blockers)
	}
	if err != nil {
		return err
	}
	m := c.manifest
	a.expect(m.Info, r.Request.MaxBytesPerSecond)
	if a.verified == nil {
		a.verified = make([]*verdict, len(m.Shards))
	}
	err = eachShard(ctx, len(m.Shards), func(ctx context.Context, i int) error {
		image := m.Shards[i]
		if a.verified[i] != nil {
			a.Stored(a.verified[i].bytes)
		} else {
			found, err := n.copyShard(ctx, r, c, i, a, true)
			if errors.Is(err, errNotMended) {
				// The live shard lacked them too, or a mend would have worked.
				a.Stored(-found.bytes)
				found, err = n.copyShard(ctx, r, c, i, a, false)
			}
			if err != nil {
				return fmt.Errorf("restore shard %s: %w", image.Shard, err)
			}
			a.verified[i] = &found
		}
		a.edit(func() {
			a.progress.ShardsDone, a.progress.ObjectsDone = a.progress.ShardsDone+1, a.progress.ObjectsDone+a.verified[i].checksum.Objects
		})
		return nil
	})
	if err != nil {
		return err
	}
	if err := n.Storage.Sync(ctx, r.Namespace); err != nil {
		return err
	}
	policy, err := n.checkAllowed(ctx, r)
	if err != nil {
		return err
	}
	// A backup's totals are known only now.
	a.edit(func() { a.progress.BytesTotal, a.progress.ObjectsTotal = a.progress.BytesDone, a.progress.ObjectsDone })
	receipt, conditions := receiptOf(m, a.verified)
	conditions = append(conditions, c.conditions...)
	receipt.MetadataDigest = r.Receipt.MetadataDigest
	return n.recordRestore(ctx, r.UID, r.Phase, func(r *snapshot.Restore) {
		r.Policy = policy
		r.Phase, r.Receipt, r.Conditions, r.Progress = snapshot.Opening, receipt, conditions, a.status().Progress
	})
}

func receiptOf(m snapshot.Manifest, verified []*verdict) (receipt migration.Receipt, conditions []migration.Condition) {
	var all shard.Checksum
	for i, v := range verified {
		all, receipt.Questions = all.Plus(v.checksum), receipt.Questions+v.questions
		if v.worse != "" && len(conditions) < maxConditions {
			conditions = append(conditions, migration.Condition{
				Type: snapshot.SearchesDiffer, Message: fmt.Sprintf("shard %s has all its objects, but %.400s", m.Shards[i].Shard, v.worse),
			})
		}
		if !m.Shards[i].Active {
			receipt.InactiveShards++
		}
	}
	receipt.Shards, receipt.Objects, receipt.ObjectDigest = int64(len(verified)), all.Objects, all.Digest()
	return receipt, conditions
}

func (n *node) copyShard(ctx context.Context, r snapshot.Restore, c content, index int, meter snapshot.Meter, mend bool) (v verdict, err error) {
	image := c.manifest.Shards[index]
	if image.Manifest, err = c.stage(ctx, index, meter); err != nil {
		return verdict{}, err
	}
	defer func() { v.bytes = image.Bytes() }()
	// This is what keeps a shard that serves from being replaced.
	record, _ := n.Journal.Records.Get(r.Namespace)
	if now, _ := n.Restores.Get(r.UID); !n.copiesHere(now) || claimOf(record, r.UID) == nil || !record.Restoring.Claimed {
		return verdict{}, errOvertaken
	}
	installed, err := n.Storage.Install(ctx, r.UID, image.Manifest, false)
	if err != nil {
		return verdict{}, err
	}
	defer installed.Close()
	if !image.Active {
		return verdict{}, installed.Check()
	}
	searchable, ok := installed.(shardmover.SearchableCopy)
	if !ok {
		return verdict{}, fault.Permanent.Errorf("its copy cannot be searched, and so not verified")
	}
	return verifyCopy(ctx, searchable, image, !fromBackup(r.Request), mend)
}

// verifyCopy fails for objects that differ from those recorded. An index that answers
// worse is only reported: the same files would answer the same again, and there
// may be no others.
func verifyCopy(ctx context.Context, c shardmover.SearchableCopy, image snapshot.Image, recorded, mend bool) (v verdict, err error) {
	page, err := c.ScanAfter(ctx, nil)
	if err != nil {
		return v, err
	}
	if v.checksum = page.Tally; recorded && v.checksum != image.Checksum {
		return v, fault.Permanent.Errorf("it has %d objects with digest %s, and the snapshot had %d with digest %s",
			v.checksum.Objects, v.checksum.Digest(), image.Checksum.Objects, image.Checksum.Digest())
	}
	if !mend && len(page.Gaps) > 0 {
		v.worse = fmt.Sprintf("its index %q lacks object %s, and does not take it", page.Gaps[0].Index, page.Gaps[0].ID)
	}
	for mend && len(page.Gaps) > 0 {
		// A write that is cut short would leave an object deleted.
		if err := c.Mend(context.WithoutCancel(ctx), page.Gaps); fault.KindOf(err) == fault.Permanent || errors.Is(err, shardmover.ErrLost) {
			return v, err
		} else if err != nil {
			return v, fmt.Errorf("%w: %w", errNotMended, err)
		}
		if !page.MoreGaps {
			break
		}
		if page, err = c.ScanAfter(ctx, &page.Gaps[len(page.Gaps)-1].ID); err != nil {
			return v, err
		}
	}
	answers, err := c.Answer(ctx, image.Answers.Questions())
	if err != nil {
		return v, err
	}
	var worse string
	if v.questions, worse = image.Answers.Compare(answers); worse != "" {
		v.worse = worse
	}
	if err := c.SetReadOnly(image.ReadOnly); err != nil {
		return v, err
	}
	return v, c.Check()
}
