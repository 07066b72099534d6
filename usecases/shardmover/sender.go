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
	source  Source
	link    Link
	mandate Mandate
	logger  logrus.FieldLogger
	// nodeRate is shared by all shipments.
	nodeRate *rate.Limiter
	serial   atomic.Int64

	mu        sync.Mutex
	shipments map[string]*shipment
}

// NewSender returns a sender whose files leave at no more than
// nodeBytesPerSecond in all, or without a limit for 0.
func NewSender(source Source, link Link, mandate Mandate, nodeBytesPerSecond int64, logger logrus.FieldLogger) *Sender {
	s := &Sender{source: source, link: link, mandate: mandate, logger: logger, nodeRate: rate.NewLimiter(rate.Inf, 0), shipments: map[string]*shipment{}}
	setRate(s.nodeRate, nodeBytesPerSecond)
	return s
}

// Ship runs one round. A round of the same job that is still running is stopped
// first: its controller has gone, or has given up on it.
func (s *Sender) Ship(ctx context.Context, order Order) (Report, error) {
	if err := s.source.AwaitApplied(ctx, order.Index); err != nil {
		return Report{}, err
	}
	sh, err := s.shipmentFor(order)
	if err != nil {
		return Report{}, err
	}
	ctx, done, err := sh.turn.take(ctx)
	if err != nil {
		return Report{}, err
	}
	defer done()

	if err := sh.assign(order); err != nil {
		return Report{}, err
	}
	if !order.ReplayOnly {
		if err := sh.deliverAll(ctx, order); err != nil {
			return Report{}, err
		}
	}
	replayed, err := sh.replay(ctx, order)
	if err != nil {
		return Report{}, err
	}
	if err := sh.askAgain(ctx, order); err != nil {
		return Report{}, err
	}
	report := sh.report()
	report.Replayed = replayed
	return report, nil
}

func (s *Sender) shipmentFor(order Order) (*shipment, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	terms, ok := s.mandate.Sending(order.Namespace, order.UID)
	if !ok || terms.Run != order.Run {
		return nil, fault.Conflict.Errorf("this node's journal has no order to send %s for migration %s, run %d", order.Namespace, order.UID, order.Run)
	}
	sh := s.shipments[order.UID]
	if sh == nil {
		sh = &shipment{
			sender: s, namespace: order.Namespace, uid: order.UID, destination: terms.Destination,
			rate: rate.NewLimiter(rate.Inf, 0), parcels: map[shard.ID]*parcel{},
		}
		s.shipments[order.UID] = sh
	}
	return sh, nil
}

func (s *Sender) shipment(uid string) *shipment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shipments[uid]
}

// Progress returns this node's part of a job's progress, also during a round.
func (s *Sender) Progress(uid string) migration.Progress {
	if sh := s.shipment(uid); sh != nil {
		return sh.report().Progress
	}
	return migration.Progress{}
}

// Strayed names the shards that took a write which their copies lack, apart
// from deletions where objects expire: the destination makes those itself. It
// is asked after the commit, when the answer should be none. A shard whose log
// is gone was behind the fence ever since, like every shard of a restarted node.
func (s *Sender) Strayed(ctx context.Context, uid string) ([]string, error) {
	sh := s.shipment(uid)
	if sh == nil {
		return nil, nil
	}
	ctx, done, err := sh.turn.take(ctx)
	if err != nil {
		return nil, err
	}
	defer done()
	var strayed []string
	for _, p := range sh.delivered() {
		written, err := p.writtenSinceAck(ctx)
		if err != nil && !errors.Is(err, ErrLost) {
			return nil, fmt.Errorf("read the log of %s: %w", p.id, err)
		}
		if written {
			strayed = append(strayed, p.id.String())
		}
	}
	return strayed, nil
}

// Release ends the logs and frees the files of every job that keep refuses.
func (s *Sender) Release(keep func(namespace, uid string) bool) {
	s.mu.Lock()
	shipments := slices.Collect(maps.Values(s.shipments))
	s.mu.Unlock()
	for _, sh := range shipments {
		if keep(sh.namespace, sh.uid) {
			continue
		}
		sh.turn.end(sh.close)
		s.mu.Lock()
		delete(s.shipments, sh.uid)
		s.mu.Unlock()
	}
}
