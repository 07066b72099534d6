package copyengine

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/semaphore"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/shardmover"
)

const (
	budget     = 2 * time.Second
	stallLimit = 5 * time.Minute
	copyTime   = 10 * time.Second
	armTime    = 2 * time.Second
	objectSize = 1000
	everybody  = 1000
)

var (
	modelShard  = shard.ID{Collection: "acme:Doc", Name: "a"}
	modelObject = make([]byte, objectSize)
)

// model is an import into one shard, which the real engine and the real sender
// copy on a fake clock. Each writer sends its next batch when it has an answer.
type model struct {
	fake
	shardmover.Image
	seed           uint64
	writers, batch int
	// A batch takes write for each object, and its replay takes replay.
	write, replay time.Duration
	// stall is the longest that a busy machine delays a call.
	stall time.Duration
	limit atomic.Int64

	sender *shardmover.Sender
	random *rand.Rand
	// A write takes one of each, and the fence and the throttle take all of one.
	admission, lock *semaphore.Weighted
	position        atomic.Uint64
	throttles       []time.Duration
	limited         bool
	sent            int64
}

// newModel has writers who outrun the replay 1.5 to 12 times.
func newModel(seed uint64) *model {
	random := rand.New(rand.NewPCG(seed, 0))
	m := &model{
		seed: seed, random: random, writers: 1 + random.IntN(8), batch: 50 + random.IntN(150),
		admission: semaphore.NewWeighted(everybody), lock: semaphore.NewWeighted(everybody),
	}
	m.replay = (100*time.Millisecond + time.Duration(random.Int64N(int64(400*time.Millisecond)))) / time.Duration(m.writers*m.batch)
	m.write = time.Duration(float64(m.replay) * float64(m.writers) / (1.5 + 10.5*random.Float64()))
	m.sender = shardmover.NewSender(modelStorage{m}, m, m, 0, &logrus.Logger{Out: io.Discard})
	return m
}

// burst is the time to replay one batch of each writer.
func (m *model) burst() time.Duration { return m.replay * time.Duration(m.writers*m.batch) }

func noisy(random *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(float64(d) * (0.7 + 0.6*random.Float64()))
}

func (m *model) runWriter(ctx context.Context, n int) {
	random := rand.New(rand.NewPCG(m.seed, uint64(n+1)))
	for event.Wait(ctx, nil, noisy(random, time.Millisecond)) == nil && m.admission.Acquire(ctx, 1) == nil {
		if m.lock.Acquire(ctx, 1) == nil {
			time.Sleep(noisy(random, m.write*time.Duration(m.batch)))
			m.position.Add(uint64(m.batch))
			m.lock.Release(1)
		}
		m.admission.Release(1)
	}
}

// move takes a move's steps, and returns its pause.
func (m *model) move(ctx context.Context) (pause time.Duration, err error) {
	var writers sync.WaitGroup
	defer writers.Wait()
	defer m.sender.Release(func(_, _ string) bool { return false })
	writing, stop := context.WithCancel(ctx)
	defer stop()
	for n := range m.writers {
		writers.Go(func() { m.runWriter(writing, n) })
	}
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	e := &Engine{Source: m, Sink: m, Observer: m, Job: shardmover.Job{UID: "uid", Namespace: "acme"}, PauseBudget: budget, StallLimit: stallLimit, Advanced: time.Now()}
	if _, err := e.Converge(ctx); err != nil {
		return 0, err
	}
	time.Sleep(armTime)
	if _, err := e.Converge(ctx); err != nil {
		return 0, err
	}
	throttles, fenced := m.throttles, time.Now()
	defer func() { m.throttles = throttles }()
	m.sender.EndThrottle("uid")
	if err := m.admission.Acquire(ctx, everybody); err != nil {
		return 0, err
	}
	_, err = e.Finish(ctx)
	return time.Since(fenced), err
}

func (m *model) Catalog() (catalog.Catalog, error) {
	return catalog.Catalog{Collections: []catalog.Collection{{Name: modelShard.Collection, Shards: []catalog.Shard{{Name: modelShard.Name, Node: "one", Activity: catalog.Open}}}}}, nil
}

func (m *model) Ship(ctx context.Context, _ string, order shardmover.Order) (shardmover.Report, error) {
	time.Sleep(time.Millisecond + time.Duration(m.random.Float64()*float64(m.stall)))
	return m.sender.Ship(ctx, order)
}

func (m *model) Throttling(interval time.Duration) {
	if interval > 0 || len(m.throttles) > 0 {
		m.throttles = slices.Compact(append(m.throttles, interval))
	}
}

func (m *model) Shipped(p migration.Progress) { m.sent = p.BytesSent }
func (m *model) Limiting(limited bool)        { m.limited = m.limited || limited }

func (m *model) Sending(_, _ string) (shardmover.JobConfig, bool) {
	return shardmover.JobConfig{MaxBytesPerSecond: m.limit.Load()}, true
}

func (m *model) Receiving(_, _ string) (shardmover.JobConfig, bool) {
	return shardmover.JobConfig{}, false
}

type modelStorage struct{ m *model }

func (modelStorage) AwaitApplied(context.Context, uint64) error { return nil }
func (modelStorage) Version(string) uint64                      { return 0 }
func (modelStorage) Size(shard.ID) int64                        { return 0 }

func (s modelStorage) Capture(context.Context, string, shard.ID, bool) (shardmover.Image, error) {
	return s.m, nil
}

func (*model) Manifest() shard.Manifest    { return shard.Manifest{Shard: modelShard, Active: true} }
func (*model) Tally() shard.Checksum       { return shard.Checksum{} }
func (*model) Close()                      {}
func (*model) DropFiles()                  {}
func (m *model) Position() (uint64, error) { return m.position.Load(), nil }

func (m *model) HoldWrites() func() {
	_ = m.lock.Acquire(context.Background(), everybody)
	return func() { m.lock.Release(everybody) }
}

func (*model) Changes(_ context.Context, after, upTo uint64, limit shardmover.Limit) ([]shard.Change, uint64, error) {
	n := min(int(upTo-after), limit.Changes, 1+limit.Bytes/objectSize)
	return slices.Repeat([]shard.Change{{Object: modelObject}}, n), after + uint64(n), nil
}

func (*model) Offer(context.Context, fleet.Place, shardmover.Offer) ([]shard.Prefix, error) {
	return nil, nil
}

func (*model) Deliver(ctx context.Context, _ fleet.Place, _ shardmover.Delivery, _ func(io.Writer) error) (shard.Scan, error) {
	return shard.Scan{}, event.Wait(ctx, nil, copyTime)
}

func (m *model) Replay(ctx context.Context, _ fleet.Place, batch shardmover.Batch) (ack shardmover.Ack, err error) {
	for _, r := range batch.Stretches {
		err = event.Wait(ctx, nil, noisy(m.random, m.replay*time.Duration(len(r.Changes))))
		ack.Copies = append(ack.Copies, shardmover.CopyState{Shard: r.From.Shard, Position: r.To})
	}
	return ack, err
}

func TestTheThrottleSettlesUnderAnImportAndACutoverComes(t *testing.T) {
	for seed := range uint64(24) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m, began := newModel(seed), time.Now()
				if seed%2 == 1 {
					m.stall = 400 * time.Millisecond
				}
				// What the writers add while nobody slows them takes this long to replay.
				unslowed := time.Duration(float64(copyTime+armTime) * float64(m.writers) * float64(m.replay) / float64(m.write))

				pause, err := m.move(t.Context())

				require.NoError(t, err)
				t.Logf("%s for a backlog of %s, pause %s, burst %s, throttles %v", time.Since(began), unslowed, pause, m.burst(), m.throttles)
				assert.Less(t, pause, budget)
				assert.Less(t, time.Since(began), time.Minute+5*unslowed)
				require.NotEmpty(t, m.throttles)
				assert.NotContains(t, m.throttles, time.Duration(0), "it let go of writers who still outrun the replay")
				assert.Less(t, slices.Max(m.throttles), 5*m.burst(), "twice the burst would halve each round")
			})
		})
	}
}

func TestACutoverComesThoughNoRoundIsWithinHalfTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newModel(1)
		m.writers = 0
		e := &Engine{Source: slowSource{m}, Sink: m, Observer: m, Job: shardmover.Job{Namespace: "acme"}, PauseBudget: budget, StallLimit: stallLimit, Advanced: time.Now()}
		_, err := e.Converge(t.Context())
		assert.NoError(t, err)
	})
}

type slowSource struct{ *model }

func (s slowSource) Ship(ctx context.Context, node string, order shardmover.Order) (shardmover.Report, error) {
	time.Sleep(budget * 6 / 10)
	return s.model.Ship(ctx, node, order)
}

func TestWritersWhoNeedMoreThanTheLimitAreSlowedOrTheMoveFails(t *testing.T) {
	for limit, enough := range map[int64]bool{300_000: true, 20_000: false} {
		synctest.Test(t, func(t *testing.T) {
			// They would write 1.4 MB a second, and 70 kB if let through once in each budget.
			m, began := newModel(1), time.Now()
			m.writers, m.batch, m.write, m.replay = 2, 50, 2*time.Millisecond, 100*time.Microsecond
			m.limit.Store(limit)

			pause, err := m.move(t.Context())

			assert.InEpsilon(t, limit, float64(m.sent)/(time.Since(began)-copyTime).Seconds(), 0.1)
			assert.True(t, m.limited)
			if enough {
				require.NoError(t, err)
				assert.Less(t, pause, budget/10, "the last round waits for no limit")
			} else {
				require.ErrorContains(t, err, "limit on bytes")
				assert.Less(t, time.Since(began), 2*stallLimit)
			}
		})
	}
}
