package locator

import (
	"context"
	"sync"
	"time"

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

// Fleet reaches every cluster's witness.
type Fleet interface {
	// Clusters never changes.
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

type reply struct {
	cluster string
	answer  Answer
	err     error
}

func (l *Locator) poll(ctx context.Context, question Question) round {
	return l.pollOnly(ctx, l.fleet.Clusters(), question)
}

func (l *Locator) pollOnly(ctx context.Context, clusters []string, question Question) round {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()

	replies := make(chan reply, len(clusters))
	awaited := map[string]bool{}
	for _, cluster := range clusters {
		if !l.suspects[cluster].Load() {
			awaited[cluster] = true
		}
		asking.Go(func() {
			r := reply{cluster: cluster}
			r.err = fault.Contain(func() (err error) {
				r.answer, err = l.fleet.Ask(ctx, cluster, question)
				return err
			})
			replies <- r
		})
	}

	result := round{answers: map[string]Answer{}}
	owned, grace := false, time.AfterFunc(askTimeout, cancel)
	defer grace.Stop()
	for range clusters {
		r := <-replies
		l.suspects[r.cluster].Store(r.err != nil)
		delete(awaited, r.cluster)
		if r.err == nil {
			result.answers[r.cluster] = r.answer
			owned = owned || r.answer.Resident != nil && r.answer.Resident.Owner.Cluster == r.cluster
		}
		if owned && len(awaited) == 0 {
			grace.Reset(suspectGrace)
		}
	}
	result.complete = len(result.answers) == len(clusters)
	return result
}
