package shardmover

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
)

const (
	// After a replay that took longReplay the throttle stays on for the next round,
	// since on a busy machine writers add more between rounds than one replays.
	longReplay = 50 * time.Millisecond
	// lingerFor is how long it stays on if no round comes.
	lingerFor = time.Second
)

// throttle lets the waiting writers of some shards through once per interval.
// They are slowed and never refused, however large their batches are.
type throttle struct {
	interval atomic.Int64
	holders  sync.WaitGroup

	mu sync.Mutex
	// ends has, for each delivery whose shard is throttled, the way to stop that.
	ends   map[int64]context.CancelFunc
	expiry *time.Timer
}

// set keeps the throttle on until linger or end. An interval of 0 ends it.
func (t *throttle) set(interval time.Duration, transfers []*transfer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopExpiry(); interval <= 0 {
		t.endAll()
		return
	}
	t.interval.Store(int64(interval))
	if t.ends == nil {
		t.ends = map[int64]context.CancelFunc{}
	}
	for _, transfer := range transfers {
		if image := transfer.image; t.ends[transfer.serial] == nil {
			ctx, end := context.WithCancel(context.Background())
			t.ends[transfer.serial] = end
			t.holders.Go(func() { _ = fault.Contain(func() error { return t.hold(ctx, image) }) })
		}
	}
}

func (t *throttle) hold(ctx context.Context, image Image) error {
	for {
		release := image.HoldWrites()
		err := event.Wait(ctx, nil, time.Duration(t.interval.Load()))
		release()
		if err != nil {
			return err
		}
	}
}

// linger ends the throttle unless it is set again soon.
func (t *throttle) linger() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopExpiry(); len(t.ends) == 0 {
		return
	}
	var expiry *time.Timer
	expiry = time.AfterFunc(lingerFor, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.expiry == expiry {
			t.endAll()
		}
	})
	t.expiry = expiry
}

// end lets the writers go, and does not wait.
func (t *throttle) end() { t.set(0, nil) }

func (t *throttle) close() {
	t.end()
	t.holders.Wait()
}

func (t *throttle) stopExpiry() {
	if t.expiry != nil {
		t.expiry.Stop()
		t.expiry = nil
	}
}

func (t *throttle) endAll() {
	for _, end := range t.ends {
		end()
	}
	clear(t.ends)
}
