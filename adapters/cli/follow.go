package cli

import (
	"context"
	"net/http"
	"time"

	"github.com/droverdb/drover/adapters/clients"
	"github.com/droverdb/drover/entities/event"
)

const (
	// Polls start quickly, for work that is soon over, and then slow down.
	firstPoll, slowestPoll = 50 * time.Millisecond, 500 * time.Millisecond
	// outageWait is how long following outlasts a server that does not answer.
	outageWait = 3 * time.Minute
	// lagWait is how long a node may deny work that is known to exist.
	lagWait = 10 * time.Second
)

// followed is work on the servers that can be followed.
type followed[T any] struct {
	// name is what `drover status` takes, and cancellable whether `drover cancel` does too.
	// parent goes before those two words, for work that has commands of its own.
	name, parent string
	cancellable  bool
	fetch        func(context.Context) (T, error)
	frame        func(T) frame
	over         func(T) bool
}

// follow shows progress until the work is over. Its error says how to go on.
func follow[T any](ctx context.Context, s *session, work followed[T]) (T, error) {
	bar := s.newProgress()
	defer bar.erase()
	// allowed is how long to retry the present kind of failure, which began at failingSince.
	var allowed time.Duration
	var failingSince time.Time
	for pause := firstPoll; ; pause = min(pause*3/2, slowestPoll) {
		state, err := work.fetch(ctx)
		switch now := time.Now(); {
		case err == nil && work.over(state):
			return state, nil
		case err == nil:
			allowed = 0
			bar.show(work.frame(state), now)
		case ctx.Err() != nil:
		case retryFor(err) == 0 || retryFor(err) == allowed && now.Sub(failingSince) > allowed:
			return state, classify(ctx, err).and(work.hints()...)
		case retryFor(err) != allowed:
			if allowed, failingSince = retryFor(err), now; allowed == outageWait {
				bar.note("no answer, still trying: " + err.Error())
			}
		}
		if event.Wait(ctx, nil, pause) != nil {
			return state, exitf(exitInterrupted, "Detached. The work goes on.").and(work.hints()...)
		}
	}
}

func retryFor(err error) time.Duration {
	switch status := clients.StatusOf(err); {
	case clients.Passing(err) || status == http.StatusInternalServerError:
		return outageWait
	case status == http.StatusNotFound || status == http.StatusUnauthorized:
		return lagWait
	}
	return 0
}

func (w followed[T]) hints() []string {
	if w.name == "" {
		return []string{"See it with:    drover status", "Cancel it with: drover cancel NAME"}
	}
	hints := []string{"Follow it with: drover " + w.parent + "status " + w.name + " --watch"}
	if w.cancellable {
		hints = append(hints, "Cancel it with: drover "+w.parent+"cancel "+w.name)
	}
	return hints
}
