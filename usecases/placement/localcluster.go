package placement

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/droverdb/drover/entities/fault"
)

const (
	// stateKey is stored: never change it.
	stateKey  = "book"
	tagLength = 6
)

// LocalCluster reads and changes this cluster's State, from any of its nodes.
type LocalCluster struct {
	journal Journal
	started func() bool
	turn    atomic.Uint64
}

// NewLocalCluster keeps the State in a journal. started reports whether this
// node has read the journal from a leader since it began to run.
func NewLocalCluster(journal Journal, started func() bool) *LocalCluster {
	return &LocalCluster{journal: journal, started: started}
}

func (c *LocalCluster) state() State {
	state, _ := c.journal.Get(stateKey)
	return state
}

// Start implements ClusterClient. The Service has checked the request against the fleet.
func (c *LocalCluster) Start(ctx context.Context, request Request) (Operation, error) {
	if request.Kind != Drain && request.Kind != Rebalance {
		return Operation{}, fault.Invalid.Errorf("%.40q is neither a drain nor a rebalance", request.Kind)
	}
	o := newOperation(request)
	return c.update(ctx, o.Name, func(s *State) error { return s.start(o) })
}

// Operations implements ClusterClient.
func (c *LocalCluster) Operations(context.Context) ([]Operation, error) {
	if !c.started() {
		return nil, fault.Unavailable.Errorf("the node that was asked is still starting")
	}
	return c.state().Operations, nil
}

// Cancel implements ClusterClient.
func (c *LocalCluster) Cancel(ctx context.Context, name string) (Operation, error) {
	return c.update(ctx, name, func(s *State) error { return s.cancel(name) })
}

// Undo implements ClusterClient.
func (c *LocalCluster) Undo(ctx context.Context, node string) error {
	_, err := c.journal.Update(ctx, stateKey, func(s *State) error { return s.undo(node) })
	return err
}

func (c *LocalCluster) update(ctx context.Context, name string, change func(*State) error) (Operation, error) {
	state, err := c.journal.Update(ctx, stateKey, change)
	if err != nil {
		return Operation{}, err
	}
	if o := state.operation(name); o != nil {
		return *o, nil
	}
	return Operation{}, fault.NotFound.Errorf("there is no drain or rebalance %s", name)
}

// ClusterDrained reports whether the whole cluster takes no new namespace.
func (c *LocalCluster) ClusterDrained() bool { return c.state().ClusterDrained }

// Drained reports whether a node takes no new namespace.
func (c *LocalCluster) Drained(node string) bool {
	state := c.state()
	return state.ClusterDrained || slices.Contains(state.DrainedNodes, node)
}

// Cordoned reports whether anything at all is drained.
func (c *LocalCluster) Cordoned() bool {
	state := c.state()
	return state.ClusterDrained || len(state.DrainedNodes) > 0
}

// Home returns the home node for a namespace: the one wanted, or with none
// wanted each of the candidates that is not drained in turn.
func (c *LocalCluster) Home(wanted string, candidates []string) (string, error) {
	open := slices.DeleteFunc(slices.Clone(candidates), c.Drained)
	switch {
	case c.ClusterDrained():
		return "", fault.Invalid.Errorf("this cluster is drained and takes no namespace: use another cluster, or run `drover drain --undo --cluster NAME`")
	case wanted != "" && c.Drained(wanted):
		return "", fault.Invalid.Errorf("home_node %s is drained and takes no namespace: choose another, or run `drover drain --undo %[1]s`", wanted)
	case wanted != "":
		return wanted, nil
	case len(open) == 0:
		return "", fault.Invalid.Errorf("every node is drained: add a node, or run `drover drain --undo NODE`")
	}
	return open[c.turn.Add(1)%uint64(len(open))], nil
}
