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

// shipment is one job on one origin node.
type shipment struct {
	sender         *Sender
	namespace, uid string
	destination    fleet.Place
	rate           *rate.Limiter
	turn           turn
	sent           atomic.Int64

	// mu lets report run beside a round. The round's own goroutines take it to
	// write, and need not to read their own parcels.
	mu         sync.Mutex
	parcels    map[shard.ID]*parcel
	changes    int64
	mismatches int64
}

// parcel is one shard of a shipment.
type parcel struct {
	id         shard.ID
	active     bool
	collection *Assignment
	bytes      int64
	arrived    atomic.Int64
	tried      bool
	mismatches int
	// wrongAfterReplay counts the copies in a row that answered worse after a replay.
	wrongAfterReplay int

	// image is nil until the shard is captured. layout is what it was captured under.
	image  Image
	layout catalog.Layout
	// seen is a position of the log, and a version of the collection that is
	// late enough for everything up to there. For an image it starts at 0.
	seen struct{ position, version uint64 }

	// serial is 0 until a copy has been verified.
	serial int64
	acked  uint64
	tally  shard.Tally
	// searchable says that the copy answers questions. A released node's does not.
	searchable bool
	asked      inquiry
}

// assign makes the parcels match an order, and forgets images that are no
// longer of any use.
func (sh *shipment) assign(order Order) error {
	next := make(map[shard.ID]*parcel, len(sh.parcels))
	for i := range order.Collections {
		collection := &order.Collections[i]
		for j, name := range slices.Concat(collection.Active, collection.Inactive) {
			id, active := shard.ID{Collection: collection.Name, Name: name}, j < len(collection.Active)
			p := sh.parcels[id]
			if p == nil {
				if err := id.Check(sh.namespace); err != nil {
					return err
				}
				p = &parcel{id: id, active: active, bytes: sh.sender.source.Size(id)}
			}
			if p.image != nil && (p.active != active || !collection.Layout.Extends(p.layout) || p.lost()) {
				sh.forget(p)
			}
			sh.edit(func() { p.active, p.collection, p.layout = active, collection, collection.Layout })
			next[id] = p
		}
	}
	for id, p := range sh.parcels {
		if next[id] == nil {
			sh.forget(p)
		}
	}
	sh.edit(func() { sh.parcels = next })
	return nil
}

func (p *parcel) lost() bool {
	_, err := p.image.Position()
	return err != nil
}

func (p *parcel) mark() Mark { return Mark{Shard: p.id, Serial: p.serial, Position: p.acked} }

func (p *parcel) writtenSinceAck(ctx context.Context) (bool, error) {
	end, err := p.image.Position()
	for at := p.acked; err == nil && at < end; {
		var changes []shard.Change
		changes, at, err = p.image.Changes(ctx, at, end, batchLimit)
		if slices.ContainsFunc(changes, func(c shard.Change) bool { return len(c.Object) > 0 || !p.collection.Expiring }) {
			return true, nil
		}
	}
	return false, err
}

func (sh *shipment) edit(change func()) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	change()
}

// forget drops a parcel's image and copy, so that it is delivered again.
func (sh *shipment) forget(p *parcel) {
	image := p.image
	sh.edit(func() { p.image, p.serial, p.acked, p.tally, p.asked = nil, 0, 0, shard.Tally{}, inquiry{} })
	p.arrived.Store(0)
	if image != nil {
		image.Close()
	}
}

// reject forgets a copy that failed verification. It fails the move if that
// keeps happening, since the next copy will be no better.
func (sh *shipment) reject(p *parcel, why string) error {
	sh.forget(p)
	p.mismatches++
	sh.edit(func() { sh.mismatches++ })
	sh.sender.logger.WithField("shard", p.id.String()).WithField("reason", why).Warn("a copy failed verification and will be made again")
	if p.mismatches >= maxMismatches {
		return fault.Permanent.Errorf("the copy of %s failed verification %d times, last because %s", p.id, p.mismatches, why)
	}
	return nil
}

func (sh *shipment) close() {
	for _, p := range sh.parcels {
		sh.forget(p)
	}
}

// delivered returns the parcels that have a verified copy, in a fixed order.
func (sh *shipment) delivered() []*parcel {
	return sh.sorted(func(p *parcel) bool { return p.serial != 0 })
}

func (sh *shipment) sorted(keep func(*parcel) bool) []*parcel {
	parcels := slices.DeleteFunc(slices.Collect(maps.Values(sh.parcels)), func(p *parcel) bool { return !keep(p) })
	slices.SortFunc(parcels, func(a, b *parcel) int {
		return cmp.Or(cmp.Compare(a.id.Collection, b.id.Collection), cmp.Compare(a.id.Name, b.id.Name))
	})
	return parcels
}

func (sh *shipment) report() Report {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	unasked := false
	r := Report{Complete: true, Changes: sh.changes, Mismatches: sh.mismatches}
	r.Progress.BytesSent, r.Progress.ShardsTotal = sh.sent.Load(), int64(len(sh.parcels))
	for _, p := range sh.parcels {
		r.Progress.BytesTotal += p.bytes
		r.Progress.BytesDone += min(p.arrived.Load(), p.bytes)
		if p.image == nil {
			r.Complete = false
			continue
		}
		position, err := p.image.Position()
		if err == nil {
			r.Progress.Backlog += int64(position - p.acked) //nolint:gosec // A count of writes.
		}
		if err != nil || p.serial == 0 {
			r.Complete = false
			r.Progress.ObjectsTotal += p.image.Tally().Objects
			continue
		}
		r.Progress.ShardsDone++
		unasked = unasked || p.searchable && !p.asked.done
		r.Tally = r.Tally.Plus(p.tally)
		r.Questions += p.asked.questions
		if !p.active {
			r.InactiveShards++
		}
	}
	r.Progress.ObjectsDone = r.Tally.Objects
	r.Progress.ObjectsTotal += r.Tally.Objects
	r.Level = r.Complete && r.Progress.Backlog == 0 && !unasked
	return r
}
