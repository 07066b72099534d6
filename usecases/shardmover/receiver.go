package shardmover

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
)

// Receiver is the mover's end on a destination node. It takes shards only for a
// migration in its journal, and only from that migration's origin.
type Receiver struct {
	sink       Sink
	authorizer Authorizer

	mu   sync.Mutex
	jobs map[string]*receiveJob
}

// receiveJob is one job on one destination node.
type receiveJob struct {
	namespace, uid string
	slots          map[shard.ID]*slot
}

// slot is the place of one shard's copy. Its lock guards the rest.
type slot struct {
	lock latestLock
	// latest is the serial of the last delivery that began, and serial the copy's.
	latest   int64
	serial   int64
	copy     Copy
	position uint64
	checksum shard.Checksum
}

// NewReceiver returns a receiver.
func NewReceiver(sink Sink, authorizer Authorizer) *Receiver {
	return &Receiver{sink: sink, authorizer: authorizer, jobs: map[string]*receiveJob{}}
}

func (r *Receiver) admit(ctx context.Context, from fleet.Place, job Job) (JobConfig, error) {
	if err := r.sink.AwaitApplied(ctx, job.Index); err != nil {
		return JobConfig{}, err
	}
	config, ok := r.authorizer.Receiving(job.Namespace, job.UID)
	if !ok || from.Cluster != config.Origin.Cluster || cmp.Or(config.DestinationNamespace, job.Namespace) != job.Namespace {
		return JobConfig{}, fault.Conflict.Errorf("this node's journal has no migration %.64q that brings %.64q from %.200q", job.UID, job.Namespace, from.String())
	}
	return config, nil
}

// slot returns a shard's slot. The authorizer is asked again under the lock, so
// that none is made after Release.
func (r *Receiver) slot(job Job, id shard.ID, create bool) *slot {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, ok := r.authorizer.Receiving(job.Namespace, job.UID); !ok {
		return nil
	}
	in := r.jobs[job.UID]
	if in == nil {
		in = &receiveJob{namespace: job.Namespace, uid: job.UID, slots: map[shard.ID]*slot{}}
		r.jobs[job.UID] = in
	}
	if in.slots[id] == nil && create {
		in.slots[id] = &slot{}
	}
	return in.slots[id]
}

func (s *slot) closeCopy() {
	if s.copy != nil {
		s.copy.Close()
		s.copy = nil
	}
}

// withCopy gives work the slot of the copy that a position names, under its lock.
// If this node does not have that copy, work does not run.
func (r *Receiver) withCopy(ctx context.Context, job Job, at CopyPosition, work func(context.Context, *slot) error) error {
	s := r.slot(job, at.Shard, false)
	if s == nil {
		return nil
	}
	ctx, done, err := s.lock.acquire(ctx)
	if err != nil {
		return err
	}
	defer done()
	if s.copy == nil || s.serial != at.Serial {
		return nil
	}
	return work(ctx, s)
}

func absentCopy(id shard.ID) CopyState {
	return CopyState{Shard: id, Broken: "the destination node has restarted, or has another copy"}
}

// discard gives up a copy that has failed.
func (s *slot) discard(id shard.ID, cause error) (CopyState, error) {
	s.closeCopy()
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
		var s *slot
		if in := r.jobs[uid]; in != nil {
			s = in.slots[id]
		}
		r.mu.Unlock()
		if err := s.check(ctx); err != nil {
			return fmt.Errorf("the copy of %s: %w", id, err)
		}
	}
	return nil
}

func (s *slot) check(ctx context.Context) error {
	if s == nil {
		return ErrLost
	}
	_, done, err := s.lock.acquire(ctx)
	if err != nil {
		return err
	}
	defer done()
	if s.copy == nil {
		return ErrLost
	}
	return s.copy.Check()
}

// Release stops the calls and lets go of the copies of every job that keep refuses.
func (r *Receiver) Release(keep func(namespace, uid string) bool) {
	r.mu.Lock()
	ended := slices.DeleteFunc(slices.Collect(maps.Values(r.jobs)), func(in *receiveJob) bool { return keep(in.namespace, in.uid) })
	for _, in := range ended {
		delete(r.jobs, in.uid)
	}
	r.mu.Unlock()
	for _, in := range ended {
		for _, s := range in.slots {
			s.lock.close(s.closeCopy)
		}
	}
}
