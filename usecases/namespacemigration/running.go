package namespacemigration

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/gate"
)

// maxWatch bounds how long a caller may have a node watch its requests.
const maxWatch = time.Second

// RunningQuery asks a node for a namespace's oldest request: see gate.Gate.Oldest.
type RunningQuery struct {
	Namespace string        `json:"namespace"`
	Watch     time.Duration `json:"watch,omitempty"`
	// Turn is for gate.Gate.QueueBatches, which comes first.
	Turn time.Duration `json:"turn,omitempty"`
}

// agingGate is a Gate that knows how long its requests have run, and can queue batches.
type agingGate interface {
	QueueBatches(namespace string, turn time.Duration)
	Oldest(ctx context.Context, namespace string, watch time.Duration) (gate.Running, error)
}

// Running returns the request here that a fence would wait longest for.
func (n *Node) Running(ctx context.Context, from fleet.Place, query RunningQuery) (gate.Running, error) {
	if from.Cluster != n.cluster.Self.Cluster {
		return gate.Running{}, fault.Conflict.Errorf("node %s takes this call only from its own cluster", n.cluster.Self)
	}
	if g, ok := n.gate.(agingGate); ok {
		g.QueueBatches(query.Namespace, query.Turn)
		return g.Oldest(ctx, query.Namespace, min(query.Watch, maxWatch))
	}
	return gate.Running{}, nil
}

// clients are those of a moving namespace, on every node of its origin.
type clients struct {
	d *driver
	m *migration.Migration
}

func (c clients) Oldest(ctx context.Context, watch, turn time.Duration) (node string, oldest gate.Running, err error) {
	if c.d.Peers.Running == nil {
		return "", oldest, nil
	}
	c.d.live.edit(func() { c.d.live.queued = turn > 0 })
	for _, r := range c.d.Peers.Running.all(ctx, c.d.nodesUp(c.m), askLimit, RunningQuery{Namespace: c.m.Namespace, Watch: watch, Turn: turn}) {
		if r.Err != nil && !errors.Is(r.Err, errors.ErrUnsupported) {
			return "", oldest, fmt.Errorf("ask node %s for its running requests: %w", r.From.Node, r.Err)
		}
		if r.Value.Age > oldest.Age {
			node, oldest = r.From.Node, r.Value
		}
	}
	return node, oldest, nil
}

func (c clients) Awaiting(message string) {
	c.d.live.edit(func() { c.d.live.slowRequest, c.d.live.queued = message, c.d.live.queued && message != "" })
}
