package shardmover

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
)

// maxMismatches is how often one shard's copy may fail verification, with no good
// replay between, before the move fails.
const maxMismatches = 3

// sendJob is one job on one origin node.
type sendJob struct {
	sender         *Sender
	namespace, uid string
	destination    fleet.Place
	link           Link
	rate           *rate.Limiter
	lock           latestLock
	throttle       throttle
	// sent counts the bytes of files, and replaySent those of replayed writes.
	sent, replaySent atomic.Int64
	// sparse says that the destination took holes when it was last offered one.
	sparse atomic.Bool

	// mu lets report run beside a round. The round's own goroutines take it to
	// write, and need not to read their own transfers.
	mu         sync.Mutex
	transfers  map[shard.ID]*transfer
	changes    int64
	mismatches int64
}

// transfer is one shard of a job.
type transfer struct {
	id         shard.ID
	active     bool
	collection *Assignment
	bytes      int64
	arrived    atomic.Int64
	tried      bool
	mismatches int
	// wrongAfterReplay counts the copies in a row that answered worse after a replay.
	wrongAfterReplay int
	// heldAsks counts the times in a row that writers were held for searches in vain.
	heldAsks int

	// image is nil until the shard is captured. layout is what it was captured under.
	image  Image
	layout catalog.Layout
	// seen is a position of the log, and a version of the collection that is
	// late enough for everything up to there. For an image it starts at 0.
	seen struct{ position, version uint64 }

	// serial is 0 until a copy has been verified.
	serial   int64
	acked    uint64
	checksum shard.Checksum
	// searchable says that the copy answers questions. On an earlier release it does not.
	searchable bool
	asked      searchHistory
}

// assign makes the transfers match an order, and forgets images that are no
// longer of any use.
func (j *sendJob) assign(order Order) error {
	next := make(map[shard.ID]*transfer, len(j.transfers))
	for i := range order.Collections {
		collection := &order.Collections[i]
		for n, name := range slices.Concat(collection.Active, collection.Inactive) {
			id, active := shard.ID{Collection: collection.Name, Name: name}, n < len(collection.Active)
			t := j.transfers[id]
			if t == nil {
				if err := id.Check(j.namespace); err != nil {
					return err
				}
				t = &transfer{id: id, active: active, bytes: j.sender.source.Size(id)}
			}
			if t.image != nil && (t.active != active || !collection.Layout.Extends(t.layout) || t.lost()) {
				j.forget(t)
			}
			j.edit(func() { t.active, t.collection, t.layout = active, collection, collection.Layout })
			next[id] = t
		}
	}
	for id, t := range j.transfers {
		if next[id] == nil {
			j.forget(t)
		}
	}
	j.edit(func() { j.transfers = next })
	return nil
}

func (t *transfer) lost() bool {
	_, err := t.image.Position()
	return err != nil
}

func (t *transfer) position() CopyPosition {
	return CopyPosition{Shard: t.id, Serial: t.serial, Position: t.acked}
}

func (t *transfer) writtenSinceAck(ctx context.Context) (bool, error) {
	end, err := t.image.Position()
	for at := t.acked; err == nil && at < end; {
		var changes []shard.Change
		changes, at, err = t.image.Changes(ctx, at, end, batchLimit)
		if slices.ContainsFunc(changes, func(c shard.Change) bool { return len(c.Object) > 0 || !t.collection.Expiring }) {
			return true, nil
		}
	}
	return false, err
}

func (j *sendJob) edit(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
}

// forget drops a transfer's image and copy, so that it is delivered again.
func (j *sendJob) forget(t *transfer) {
	image := t.image
	j.edit(func() { t.image, t.serial, t.acked, t.checksum, t.asked = nil, 0, 0, shard.Checksum{}, searchHistory{} })
	t.arrived.Store(0)
	if image != nil {
		image.Close()
	}
}

// reject forgets a copy that failed verification. It fails the move if that
// keeps happening, since the next copy will be no better.
func (j *sendJob) reject(t *transfer, why string) error {
	j.forget(t)
	t.mismatches++
	j.edit(func() { j.mismatches++ })
	j.sender.logger.WithField("shard", t.id.String()).WithField("reason", why).Warn("a copy failed verification and will be made again")
	if t.mismatches >= maxMismatches {
		return fault.Permanent.Errorf("the copy of %s failed verification %d times, last because %s", t.id, t.mismatches, why)
	}
	return nil
}

func (j *sendJob) close() {
	j.throttle.close()
	for _, t := range j.transfers {
		j.forget(t)
	}
}

// delivered returns the transfers that have a verified copy, in a fixed order.
func (j *sendJob) delivered() []*transfer {
	return j.sorted(func(t *transfer) bool { return t.serial != 0 })
}

func (j *sendJob) sorted(keep func(*transfer) bool) []*transfer {
	transfers := slices.DeleteFunc(slices.Collect(maps.Values(j.transfers)), func(t *transfer) bool { return !keep(t) })
	slices.SortFunc(transfers, func(a, b *transfer) int {
		return cmp.Or(cmp.Compare(a.id.Collection, b.id.Collection), cmp.Compare(a.id.Name, b.id.Name))
	})
	return transfers
}

func (j *sendJob) report() Report {
	j.mu.Lock()
	defer j.mu.Unlock()
	unasked := false
	r := Report{Complete: true, Changes: j.changes, Mismatches: j.mismatches}
	r.Progress.BytesReplayed, r.Progress.ShardsTotal = j.replaySent.Load(), int64(len(j.transfers))
	r.Progress.BytesSent = j.sent.Load() + r.Progress.BytesReplayed
	for _, t := range j.transfers {
		r.Progress.BytesTotal += t.bytes
		r.Progress.BytesDone += min(t.arrived.Load(), t.bytes)
		if t.image == nil {
			r.Complete = false
			continue
		}
		position, err := t.image.Position()
		if err == nil {
			r.Progress.Backlog += int64(position - t.acked) //nolint:gosec // A count of writes.
		}
		if err != nil || t.serial == 0 {
			r.Complete = false
			r.Progress.ObjectsTotal += t.image.Tally().Objects
			continue
		}
		r.Progress.ShardsDone++
		unasked = unasked || t.searchable && !t.asked.done
		r.Tally = r.Tally.Plus(t.checksum)
		r.Questions += t.asked.questions
		if !t.active {
			r.InactiveShards++
		}
	}
	r.Progress.ObjectsDone = r.Tally.Objects
	r.Progress.ObjectsTotal += r.Tally.Objects
	r.Level = r.Complete && r.Progress.Backlog == 0 && !unasked
	return r
}
