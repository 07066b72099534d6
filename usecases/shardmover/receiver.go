package shardmover

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
)

// parallelReplays is how many shards of one batch are written at once.
const parallelReplays = 4

// Receiver is the mover's end on a destination node. It takes shards only for a
// migration in its journal, and only from that migration's origin.
type Receiver struct {
	depot   Depot
	mandate Mandate

	mu      sync.Mutex
	intakes map[string]*intake
}

// intake is one job on one destination node.
type intake struct {
	namespace, uid string
	berths         map[shard.ID]*berth
}

// berth is the place of one shard's copy. Its turn guards the rest.
type berth struct {
	turn turn
	// latest is the serial of the last delivery that began, and serial the copy's.
	latest   int64
	serial   int64
	copy     Copy
	position uint64
	tally    shard.Tally
}

// NewReceiver returns a receiver.
func NewReceiver(depot Depot, mandate Mandate) *Receiver {
	return &Receiver{depot: depot, mandate: mandate, intakes: map[string]*intake{}}
}

func (r *Receiver) admit(ctx context.Context, from fleet.Place, job Job) (Terms, error) {
	if err := r.depot.AwaitApplied(ctx, job.Index); err != nil {
		return Terms{}, err
	}
	terms, ok := r.mandate.Receiving(job.Namespace, job.UID)
	if !ok || from.Cluster != terms.Origin.Cluster {
		return Terms{}, fault.Conflict.Errorf("this node's journal has no migration %.64q that brings %.64q from %.200q", job.UID, job.Namespace, from.String())
	}
	return terms, nil
}

// berth returns a shard's berth. The mandate is asked again under the lock, so
// that none is made after Release.
func (r *Receiver) berth(job Job, id shard.ID, create bool) *berth {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, ok := r.mandate.Receiving(job.Namespace, job.UID); !ok {
		return nil
	}
	in := r.intakes[job.UID]
	if in == nil {
		in = &intake{namespace: job.Namespace, uid: job.UID, berths: map[shard.ID]*berth{}}
		r.intakes[job.UID] = in
	}
	if in.berths[id] == nil && create {
		in.berths[id] = &berth{}
	}
	return in.berths[id]
}

// enter admits a call about one image, and gives it the shard's turn.
func (r *Receiver) enter(ctx context.Context, from fleet.Place, offer Offer, work func(context.Context, *berth, Terms) error) error {
	terms, err := r.admit(ctx, from, offer.Job)
	if err != nil {
		return err
	}
	if err := offer.Manifest.Check(offer.Namespace); err != nil {
		return err
	}
	b := r.berth(offer.Job, offer.Manifest.Shard, true)
	if b == nil {
		return fault.Conflict.Errorf("migration %s has ended on this node", offer.UID)
	}
	ctx, done, err := b.turn.take(ctx)
	if err != nil {
		return err
	}
	defer done()
	return work(ctx, b, terms)
}

// Offer returns what this node has of an image's files.
func (r *Receiver) Offer(ctx context.Context, from fleet.Place, offer Offer) (prefixes []shard.Prefix, err error) {
	err = r.enter(ctx, from, offer, func(ctx context.Context, _ *berth, _ Terms) error {
		prefixes, err = r.depot.Prefixes(ctx, offer.UID, offer.Manifest)
		return err
	})
	return prefixes, err
}

// Deliver takes an image's files, makes them the shard's copy, and surveys it.
// An earlier copy stays as it is until all the files are staged.
func (r *Receiver) Deliver(ctx context.Context, from fleet.Place, d Delivery, files io.Reader) (survey shard.Survey, err error) {
	err = r.enter(ctx, from, d.Offer, func(ctx context.Context, b *berth, terms Terms) error {
		if d.Serial <= b.latest {
			return fault.Conflict.Errorf("a later delivery of %s has arrived", d.Manifest.Shard)
		}
		b.latest = d.Serial
		if err := r.depot.Stage(ctx, d.UID, d.Manifest, d.Offsets, files); err != nil {
			return err
		}
		if _, err := r.admit(ctx, from, d.Job); err != nil {
			return err
		}
		if guard, ok := r.mandate.(replacementGuard); ok {
			if err := guard.Replacing(ctx, d.Namespace, d.UID); err != nil {
				return err
			}
		}
		b.vacate()
		installed, err := r.depot.Install(ctx, d.UID, d.Manifest, terms.Origin.Cluster == terms.Destination.Cluster)
		if err != nil {
			return err
		}
		if survey, err = surveyOf(ctx, installed, d); err != nil {
			installed.Close()
			return err
		}
		b.copy, b.serial, b.position, b.tally = installed, d.Serial, 0, survey.Tally
		return nil
	})
	return survey, err
}

func surveyOf(ctx context.Context, installed Copy, d Delivery) (shard.Survey, error) {
	if searchable, ok := installed.(SearchableCopy); ok && d.Paged && d.Manifest.Active {
		survey, err := searchable.SurveyAfter(ctx, nil)
		survey.Searchable = true
		return survey, err
	}
	survey, err := installed.Survey(ctx)
	if err != nil || !d.Mend || len(survey.Gaps) == 0 {
		return survey, err
	}
	if err := installed.Mend(ctx, survey.Gaps); err != nil {
		return shard.Survey{}, fmt.Errorf("index %d objects that its files lack: %w", len(survey.Gaps), err)
	}
	return installed.Survey(ctx)
}

func (b *berth) vacate() {
	if b.copy != nil {
		b.copy.Close()
		b.copy = nil
	}
}

// Replay applies a batch, and reports every copy that it moved or that is not
// where the sender thinks.
func (r *Receiver) Replay(ctx context.Context, from fleet.Place, batch Batch) (Ack, error) {
	if _, err := r.admit(ctx, from, batch.Job); err != nil {
		return Ack{}, err
	}
	if batch.Ask != nil || batch.Gaps != nil {
		return r.answer(ctx, batch)
	}
	readOnly := make(map[shard.ID]bool, len(batch.ReadOnly))
	for _, id := range batch.ReadOnly {
		readOnly[id] = true
	}
	var ack Ack
	for _, mark := range batch.Confirm {
		state, err := r.advance(ctx, batch.Job, Stretch{From: mark, To: mark.Position}, readOnly[mark.Shard])
		if err != nil {
			return Ack{}, err
		}
		if state.Broken != "" || state.Position != mark.Position {
			ack.Copies = append(ack.Copies, state)
		}
	}
	moved := make([]CopyState, len(batch.Stretches))
	var group errgroup.Group
	group.SetLimit(parallelReplays)
	for i, stretch := range batch.Stretches {
		group.Go(func() error {
			return fault.Contain(func() (err error) {
				moved[i], err = r.advance(ctx, batch.Job, stretch, readOnly[stretch.From.Shard])
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return Ack{}, err
	}
	ack.Copies = append(ack.Copies, moved...)
	return ack, nil
}

func absentCopy(id shard.ID) CopyState {
	return CopyState{Shard: id, Broken: "the destination node has restarted, or has another copy"}
}

func (r *Receiver) advance(ctx context.Context, job Job, s Stretch, readOnly bool) (CopyState, error) {
	absent := absentCopy(s.From.Shard)
	b := r.berth(job, s.From.Shard, false)
	if b == nil {
		return absent, nil
	}
	ctx, done, err := b.turn.take(ctx)
	if err != nil {
		return CopyState{}, err
	}
	defer done()
	if b.copy == nil || b.serial != s.From.Serial {
		return absent, nil
	}
	if slices.ContainsFunc(s.Changes, func(c shard.Change) bool { return shard.SumObject(c.Object) != c.Sum }) {
		return CopyState{}, fmt.Errorf("a write to %s was damaged on the way", s.From.Shard)
	}
	err = b.copy.Check()
	if err == nil && s.From.Position == b.position && s.To > b.position {
		// A write that is cut short would leave an object stored and not indexed.
		var difference shard.Tally
		if difference, err = b.copy.Apply(context.WithoutCancel(ctx), s.Changes); err == nil {
			b.position, b.tally = s.To, b.tally.Plus(difference)
		}
	}
	if searchable, ok := b.copy.(SearchableCopy); ok && err == nil {
		err = searchable.SetReadOnly(readOnly)
	}
	if err != nil {
		return b.breakOff(s.From.Shard, err)
	}
	return CopyState{Shard: s.From.Shard, Position: b.position, Tally: b.tally}, nil
}

// breakOff gives up a copy that has failed.
func (b *berth) breakOff(id shard.ID, cause error) (CopyState, error) {
	b.vacate()
	if fault.KindOf(cause) == fault.Permanent {
		return CopyState{}, cause
	}
	return CopyState{Shard: id, Broken: cause.Error(), Mismatch: !errors.Is(cause, ErrLost)}, nil
}

// Intact returns an error unless this node still has a verified, untouched copy
// of each of the shards.
func (r *Receiver) Intact(ctx context.Context, uid string, shards []shard.ID) error {
	for _, id := range shards {
		r.mu.Lock()
		var b *berth
		if in := r.intakes[uid]; in != nil {
			b = in.berths[id]
		}
		r.mu.Unlock()
		if err := b.check(ctx); err != nil {
			return fmt.Errorf("the copy of %s: %w", id, err)
		}
	}
	return nil
}

func (b *berth) check(ctx context.Context) error {
	if b == nil {
		return ErrLost
	}
	_, done, err := b.turn.take(ctx)
	if err != nil {
		return err
	}
	defer done()
	if b.copy == nil {
		return ErrLost
	}
	return b.copy.Check()
}

// Release stops the calls and lets go of the copies of every job that keep refuses.
func (r *Receiver) Release(keep func(namespace, uid string) bool) {
	r.mu.Lock()
	ended := slices.DeleteFunc(slices.Collect(maps.Values(r.intakes)), func(in *intake) bool { return keep(in.namespace, in.uid) })
	for _, in := range ended {
		delete(r.intakes, in.uid)
	}
	r.mu.Unlock()
	for _, in := range ended {
		for _, b := range in.berths {
			b.turn.end(b.vacate)
		}
	}
}
