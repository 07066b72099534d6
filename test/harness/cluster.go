package harness

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Cluster is one Weaviate cluster.
type Cluster struct {
	Name string
	// Nodes are its members, running or not.
	Nodes []*Node

	fleet *Fleet
	spec  ClusterSpec
	// seated is every node that has an address, and spares those that have yet to join.
	seated, spares []*Node
	// password guards the host's data port, which binds every interface.
	password string
}

func newCluster(ctx context.Context, f *Fleet, spec ClusterSpec) (*Cluster, error) {
	c := &Cluster{Name: spec.Name, fleet: f, spec: spec, password: rand.Text()}
	for i := range spec.Nodes + spec.Spares {
		node, err := newNode(ctx, c, i)
		if err != nil {
			return nil, err
		}
		c.seated = append(c.seated, node)
	}
	c.Nodes, c.spares = slices.Clone(c.seated[:spec.Nodes]), c.seated[spec.Nodes:]
	return c, nil
}

// Start runs, all at once, every member that is not running, and waits until
// they are ready and agree on a leader.
func (c *Cluster) Start(ctx context.Context) error {
	starting, startingCtx := errgroup.WithContext(ctx)
	for _, node := range c.Nodes {
		if !node.Running() {
			starting.Go(func() error { return node.Start(startingCtx) })
		}
	}
	if err := starting.Wait(); err != nil {
		return err
	}
	_, err := c.Leader(ctx)
	return err
}

// AddNode starts the next spare, which joins as a non-voter.
func (c *Cluster) AddNode(ctx context.Context) (*Node, error) {
	node := c.Spare()
	if node == nil {
		return nil, fmt.Errorf("cluster %s has no spare node: raise Spares in its spec", c.Name)
	}
	c.Nodes, c.spares = append(c.Nodes, node), c.spares[1:]
	return node, node.Start(ctx)
}

// Spare returns the node that AddNode will start, or nil.
func (c *Cluster) Spare() *Node {
	if len(c.spares) == 0 {
		return nil
	}
	return c.spares[0]
}

// Forget stops counting a node that has been removed as a member. It may still be running.
func (c *Cluster) Forget(node *Node) {
	c.Nodes = slices.DeleteFunc(slices.Clone(c.Nodes), func(member *Node) bool { return member == node })
}

// Node returns the member of that name, or nil.
func (c *Cluster) Node(name string) *Node {
	for _, node := range c.Nodes {
		if node.Name == name {
			return node
		}
	}
	return nil
}

// Live returns the members that are running and not paused.
func (c *Cluster) Live() []*Node {
	var live []*Node
	for _, node := range c.Nodes {
		if node.answering() {
			live = append(live, node)
		}
	}
	return live
}

// Client returns a client of the first live member, or of the first member if none lives.
func (c *Cluster) Client(key string) *Client { return append(c.Live(), c.Nodes[0])[0].Client(key) }

// Root is Client with the root key.
func (c *Cluster) Root() *Client { return c.Client(c.fleet.RootKey) }

// Leader waits until all live members follow one of them, and returns it.
func (c *Cluster) Leader(ctx context.Context) (*Node, error) {
	var leader *Node
	err := Await(ctx, "a leader of "+c.Name, func() error {
		leader = nil
		for _, node := range c.Live() {
			view, err := node.RaftView(ctx)
			if err != nil {
				return err
			}
			named := c.Node(view.Leader)
			if named == nil || !named.answering() || leader != nil && named != leader {
				return fmt.Errorf("%s follows %q", node.Name, view.Leader)
			}
			leader = named
		}
		if leader == nil {
			return GiveUp(errors.New("no node is live"))
		}
		return nil
	})
	return leader, err
}

// Settle waits until every live member has taken up each Raft entry that any had
// committed when it was called. The host shows no more than that, so the very
// last entry may still be taking effect: poll for one that is slow to apply.
func (c *Cluster) Settle(ctx context.Context) error {
	live := c.Live()
	if len(live) < 2 {
		return nil
	}
	var target uint64
	return Await(ctx, "the followers of "+c.Name+" to catch up", func() error {
		views := make([]RaftView, len(live))
		var highest uint64
		for i, node := range live {
			var err error
			if views[i], err = node.RaftView(ctx); err != nil {
				return err
			}
			highest = max(highest, views[i].Committed)
		}
		target = cmp.Or(target, highest)
		for i, view := range views {
			if view.Applied < target || view.Queued > 0 {
				return fmt.Errorf("%s is at %+v, and must reach %d", live[i].Name, view, target)
			}
		}
		return nil
	})
}

// RaftView is what one node knows of its cluster's Raft.
type RaftView struct {
	Leader    string `json:"-"`
	Committed uint64 `json:"commitIndex,string"`
	// Applied is the last index handed to the state machine, where Queued
	// batches still wait.
	Applied  uint64 `json:"appliedIndex,string"`
	Queued   uint64 `json:"fsmPending,string"`
	Snapshot uint64 `json:"lastSnapshotIndex,string"`
}

// RaftView asks the host's data port, because the public statistics wait for
// every member, paused ones too.
func (n *Node) RaftView(ctx context.Context) (RaftView, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	answer, err := n.send(ctx, http.MethodGet, n.ClusterURL+"/nodes/statistics", "", nil)
	if err != nil {
		return RaftView{}, err
	}
	var statistics struct {
		Leader string   `json:"leaderId"`
		Raft   RaftView `json:"raft"`
	}
	err = answer.decode(&statistics)
	statistics.Raft.Leader = statistics.Leader
	return statistics.Raft, err
}
