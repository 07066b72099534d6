package copyengine

import (
	"context"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/usecases/gate"
)

const (
	// briefRequest is the age up to which a request is taken for an ordinary one.
	briefRequest = 50 * time.Millisecond
	// waryFor is how long older ones are given to end, or to show that they are slow.
	waryFor = 1500 * time.Millisecond
	// hopeless is the number of pause budgets from which a request is slow by itself.
	hopeless = 3
	// approachLimit is how long one call waits for slow requests.
	approachLimit = 10 * time.Second
	// Requests are looked at again after a tenth of the wait so far, within these.
	soonestLook, latestLook = 10 * time.Millisecond, 200 * time.Millisecond
)

// Clients are those who use the source, and whom a fence would hold.
type Clients interface {
	// Oldest is gate.Gate.QueueBatches, and then its Oldest, on all nodes.
	Oldest(ctx context.Context, watch, turn time.Duration) (node string, oldest gate.Running, err error)
	// Awaiting says which request the fence is put off for, or "". It must not block.
	Awaiting(message string)
}

// slowRequests is a wait for a moment to fence. It is zero while there is none.
type slowRequests struct {
	since, waryUntil time.Time
	// queuedSince is zero unless batches are let in one at a time.
	queuedSince time.Time
	// last is the age of the request that was last waited for, less the throttle.
	last time.Duration
}

// Approach is Converge, repeated until no request is running that would outlast
// a fence. It returns false if there still is one after some seconds, so that the
// caller can renew what else the fence needs, and call again.
//
// Nothing says how long a request will take, so it is expected to run for as long
// again as it has. That would miss a slow one that has only just begun. So at
// first, and after each one that did outlast the budget, all but brief ones count.
//
// Batches that run together slow each other, and the fence would have to finish and
// replay them all. At any sign of that they are let in one at a time.
func (e *Engine) Approach(ctx context.Context, clients Clients) (ready bool, err error) {
	defer func() {
		if ready || err != nil {
			e.slow, e.approached = slowRequests{}, e.approached || ready
			clients.Awaiting("")
		}
	}()
	for began := time.Now(); time.Since(began) < approachLimit; {
		if _, err := e.Converge(ctx); err != nil {
			return false, err
		}
		if found, err := e.findSlowRequest(ctx, clients); err != nil || !found {
			return err == nil, err
		}
		rest := soonestLook
		if e.pace.throttle == 0 {
			rest = min(max(time.Since(e.slow.since)/10, soonestLook), latestLook)
		}
		if err := event.Wait(ctx, nil, rest); err != nil {
			return false, err
		}
	}
	return false, nil
}

// StillReady is for a caller that has had to wait since Approach. It is Converge and
// one more look at the requests, and does not wait for a slow one.
func (e *Engine) StillReady(ctx context.Context, clients Clients) (bool, error) {
	if _, err := e.Converge(ctx); err != nil {
		return false, err
	}
	defer clients.Awaiting("")
	_, oldest, err := clients.Oldest(ctx, 0, e.turn)
	return err == nil && oldest.Age-e.pace.throttle < e.PauseBudget/2, err
}

// batchTurn is 0 unless batches are to be queued: after a fence that failed, under
// a strong throttle, or for a request that is slow, and not so slow that it is beyond help.
func (e *Engine) batchTurn(now time.Time) time.Duration {
	switch s := &e.slow; {
	case s.last >= hopeless*e.PauseBudget:
		s.queuedSince = time.Time{}
	case s.queuedSince.IsZero() && (e.approached || e.pace.throttle >= e.PauseBudget/4 || s.last >= e.PauseBudget/2):
		s.queuedSince = now
	}
	if e.slow.queuedSince.IsZero() {
		return 0
	}
	return e.PauseBudget
}

func (e *Engine) findSlowRequest(ctx context.Context, clients Clients) (bool, error) {
	now, wariness := time.Now(), min(waryFor, e.PauseBudget)
	if e.slow.since.IsZero() {
		e.slow = slowRequests{since: now, waryUntil: now.Add(wariness)}
	}
	var watch time.Duration
	if now.Before(e.slow.waryUntil) {
		watch = min(briefRequest, e.PauseBudget/2)
	}
	e.turn = e.batchTurn(now)
	node, oldest, err := clients.Oldest(ctx, watch, e.turn)
	if err != nil {
		return false, err
	}
	// What the throttle has added to a request's age does not make it a slow one.
	own := oldest.Age - e.pace.throttle
	e.slow.last = own
	unqueued := !e.slow.queuedSince.IsZero() && oldest.Age > now.Sub(e.slow.queuedSince)
	if own >= e.PauseBudget {
		e.slow.waryUntil = now.Add(wariness)
	}
	if own >= e.PauseBudget/2 {
		e.ResetProgress()
	} else if !unqueued && (watch == 0 || oldest.Age < watch) {
		return false, nil
	}
	clients.Awaiting(fmt.Sprintf("%.200s on node %s has run for %s, and may outlast the pause budget of %s. "+
		"The pause has been put off for %s; have the client end such requests, or raise DROVER_PAUSE_BUDGET",
		oldest.Request, node, oldest.Age.Round(briefRequest), e.PauseBudget, now.Sub(e.slow.since).Round(time.Second)))
	return true, nil
}
