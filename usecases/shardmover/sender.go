package shardmover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	"golang.org/x/time/rate"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
)

// Sender is the mover's end on an origin node.
type Sender struct {
	source     Source
	link       Link
	authorizer Authorizer
	logger     logrus.FieldLogger
	// nodeRate is shared by all jobs.
	nodeRate *rate.Limiter
	serial   atomic.Int64

	mu   sync.Mutex
	jobs map[string]*sendJob
}

// NewSender returns a sender whose files and replayed writes leave at no more than
// nodeBytesPerSecond in all, or without a limit for 0.
func NewSender(source Source, link Link, authorizer Authorizer, nodeBytesPerSecond int64, logger logrus.FieldLogger) *Sender {
	s := &Sender{source: source, link: link, authorizer: authorizer, logger: logger, nodeRate: rate.NewLimiter(rate.Inf, 0), jobs: map[string]*sendJob{}}
	setRate(s.nodeRate, nodeBytesPerSecond)
	return s
}

// Ship runs one round. A round of the same job that is still running is stopped
// first: its controller has gone, or has given up on it.
func (s *Sender) Ship(ctx context.Context, order Order) (Report, error) {
	if err := s.source.AwaitApplied(ctx, order.Index); err != nil {
		return Report{}, err
	}
	j, err := s.jobFor(order)
	if err != nil {
		return Report{}, err
	}
	ctx, done, err := j.lock.acquire(ctx)
	if err != nil {
		return Report{}, err
	}
	defer done()

	if err := j.assign(order); err != nil {
		return Report{}, err
	}
	if !order.ReplayOnly {
		if err := j.deliverAll(ctx, order); err != nil {
			return Report{}, err
		}
	}
	r := j.newReplayer(order)
	err = r.replay(ctx, order)
	if err == nil && !r.behind {
		err = j.askAgain(ctx, order)
	}
	if err == nil && order.Unfenced {
		err = r.askWhileHeld(ctx, order)
	}
	if err != nil {
		return Report{}, err
	}
	report := j.report()
	report.Replayed, report.Covered, report.Behind, report.Limited = r.replayed, r.covered, r.behind, r.limited
	return report, nil
}

func (s *Sender) jobFor(order Order) (*sendJob, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	config, ok := s.authorizer.Sending(order.Namespace, order.UID)
	if !ok || config.Run != order.Run {
		return nil, fault.Conflict.Errorf("this node's journal has no order to send %s for migration %s, run %d", order.Namespace, order.UID, order.Run)
	}
	j := s.jobs[order.UID]
	if j == nil {
		link, err := linkFor(s.link, order.Namespace, config)
		if err != nil {
			return nil, err
		}
		j = &sendJob{
			sender: s, namespace: order.Namespace, uid: order.UID, destination: config.Destination, link: link,
			rate: rate.NewLimiter(rate.Inf, 0), transfers: map[shard.ID]*transfer{},
		}
		s.jobs[order.UID] = j
	}
	return j, nil
}

func (s *Sender) job(uid string) *sendJob {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.jobs[uid]
}

// Progress returns this node's part of a job's progress, also during a round.
func (s *Sender) Progress(uid string) migration.Progress {
	if j := s.job(uid); j != nil {
		return j.report().Progress
	}
	return migration.Progress{}
}

// EndThrottle lets the writers go that a job is slowing, as a drain needs.
func (s *Sender) EndThrottle(uid string) {
	if j := s.job(uid); j != nil {
		j.throttle.end()
	}
}

// WritesAfterFence names the shards that took a write which their copies lack,
// apart from deletions where objects expire: the destination makes those itself.
// It is asked after the commit, when the answer should be none. A shard whose log
// is gone was behind the fence ever since, like every shard of a restarted node.
func (s *Sender) WritesAfterFence(ctx context.Context, uid string) ([]string, error) {
	j := s.job(uid)
	if j == nil {
		return nil, nil
	}
	ctx, done, err := j.lock.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	var names []string
	for _, t := range j.delivered() {
		written, err := t.writtenSinceAck(ctx)
		if err != nil && !errors.Is(err, ErrLost) {
			return nil, fmt.Errorf("read the log of %s: %w", t.id, err)
		}
		if written {
			names = append(names, t.id.String())
		}
	}
	return names, nil
}

// Release ends the logs and frees the files of every job that keep refuses.
func (s *Sender) Release(keep func(namespace, uid string) bool) {
	s.mu.Lock()
	jobs := slices.Collect(maps.Values(s.jobs))
	s.mu.Unlock()
	for _, j := range jobs {
		if keep(j.namespace, j.uid) {
			continue
		}
		j.lock.close(j.close)
		s.mu.Lock()
		delete(s.jobs, j.uid)
		s.mu.Unlock()
	}
}
