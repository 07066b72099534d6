package locator

import (
	"context"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
)

const (
	// askTimeout bounds one round of questions.
	askTimeout = 3 * time.Second
	// suspectGrace is all that a cluster which missed the last round gets, once
	// the others have answered and one owns the namespace. So a dead cluster does
	// not slow the lookups of the living.
	suspectGrace = 100 * time.Millisecond
)

// Fleet reaches a node of every cluster.
type Fleet interface {
	// Clusters may change from one call to the next.
	Clusters() []string
	// Ask returns when ctx ends. An error means that the cluster gave no answer.
	Ask(ctx context.Context, cluster string, question Question) (Answer, error)
}

// round is the answers to one question, by cluster.
type round struct {
	answers map[string]Answer
	// complete says that every cluster answered.
	complete bool
}

func (l *Locator) poll(ctx context.Context, question Question) round {
	return l.pollOnly(ctx, l.fleet.Clusters(), question, false)
}

// pollOnly gives a cluster that missed the last round its full time if awaitAll is set.
func (l *Locator) pollOnly(ctx context.Context, clusters []string, question Question, awaitAll bool) round {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	grace := time.AfterFunc(askTimeout, cancel)
	defer grace.Stop()
	awaited := map[string]bool{}
	l.mu.Lock()
	for _, cluster := range clusters {
		if awaitAll || !l.suspects[cluster] {
			awaited[cluster] = true
		}
	}
	l.mu.Unlock()

	var mu sync.Mutex
	result, owned := round{answers: map[string]Answer{}}, false
	fanout.Ask(ctx, clusters, 0, func(ctx context.Context, cluster string) (answer Answer, _ error) {
		// A panic must also end the wait for this cluster.
		err := fault.Contain(func() (err error) {
			answer, err = l.fleet.Ask(ctx, cluster, question)
			return err
		})
		l.mu.Lock()
		l.suspects[cluster] = err != nil
		l.mu.Unlock()
		mu.Lock()
		defer mu.Unlock()
		delete(awaited, cluster)
		if err == nil {
			result.answers[cluster] = answer
			owned = owned || answer.Resident != nil && answer.Resident.Owner.Cluster == cluster
		}
		if owned && len(awaited) == 0 {
			grace.Reset(suspectGrace)
		}
		return answer, err
	})
	result.complete = len(result.answers) == len(clusters)
	return result
}
