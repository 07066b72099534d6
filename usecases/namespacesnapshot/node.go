package namespacesnapshot

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/namelist"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/namespacemigration"
)

const (
	// askLimit bounds a question that a node answers from memory, and storeLimit one to a store.
	askLimit   = 5 * time.Second
	storeLimit = 20 * time.Second
	// parallelShards is how many shards of one snapshot or restore a node works on at once.
	parallelShards = 8
)

// Node is one node's part in snapshots and restores.
type Node struct {
	node *node
}

type node struct {
	Ports
	calls Calls
	rate  *rate.Limiter
	// slots bound the work of each phase that runs here at once.
	slots map[snapshot.Phase]*semaphore.Weighted
	// taking has the snapshots that this node makes, copying the restores whose shards
	// it takes, and driving those that it drives as the leader.
	taking, copying, driving runner
	// removed tells the sweep of the stores that there is work.
	removed event.Signal
	// admitting makes the check of a name and its use one step.
	admitting sync.Mutex

	mu       sync.Mutex
	captures map[string]*capture
	pauses   map[string]func()
	opened   map[string]openSnapshot
}

// NewNode returns this node's part. connect gets the handlers of the calls, and
// returns the way to those of any node.
func NewNode(ports Ports, connect func(handlers Calls) Calls) Node {
	n := &node{
		Ports: ports, rate: newLimiter(ports.MaxBytesPerSecond), slots: map[snapshot.Phase]*semaphore.Weighted{},
		captures: map[string]*capture{}, pauses: map[string]func(){}, opened: map[string]openSnapshot{},
	}
	for _, phase := range []snapshot.Phase{snapshot.Capturing, snapshot.Uploading, snapshot.Copying} {
		n.slots[phase] = semaphore.NewWeighted(int64(ports.Limits.Running))
	}
	n.calls = connect(Calls{
		Take: n.take, Capture: n.capture, Pause: n.pause, Seal: n.seal, Manifest: n.manifest, Read: n.read, Verify: n.verify,
		Remove: n.remove, Purge: n.purge, Cue: n.cue, Activity: n.activity, List: n.list,
		Standing: n.standing, Turn: n.turn, Cancel: n.cancel, Forget: n.forget, Restore: n.restore, Restores: n.restores, CancelRestore: n.cancelRestore, Redirect: n.redirect,
	})
	return Node{n}
}

// Service returns what takes operators' requests.
func (n Node) Service() snapshot.Service { return service{n.node} }

// Run does this node's work until the context ends.
func (n Node) Run(ctx context.Context) error {
	if err := event.Poll(ctx, func() bool { return n.node.Registry.Trusted("") }); err != nil {
		return err
	}
	return runAll(ctx, n.node.takeAll, n.node.copyAll, n.node.tidy, n.node.expireLocal, n.node.sweepAfterRemovals)
}

// Lead does a leader's work until the term's context ends.
func (n Node) Lead(ctx context.Context) error {
	return runAll(ctx, n.node.driveAll, n.node.announcePurges, n.node.keepHouse, n.node.expireStored, n.node.sweepRegularly)
}

func runAll(ctx context.Context, workers ...func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, work := range workers {
		group.Go(func() error { return fault.Contain(func() error { return work(ctx) }) })
	}
	return group.Wait()
}

// eachShard runs work for the indexes below count, a few at a time, until one fails.
func eachShard(ctx context.Context, count int, work func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelShards)
	for i := range count {
		group.Go(func() error {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			return fault.Contain(func() error { return work(ctx, i) })
		})
	}
	return group.Wait()
}

func (n *node) store(name string) (snapshot.Store, error) {
	if store := n.Stores[name]; store != nil {
		return store, nil
	}
	return nil, fault.Invalid.Errorf("node %s has no store %.140q; its stores are %s", n.Self, name, namelist.Join(slices.Sorted(maps.Keys(n.Stores))))
}

func (n *node) local() snapshot.Store { return n.Stores[snapshot.Local] }

func (n *node) members() []fleet.Place { return nodesOf(n.Self.Cluster, n.Raft.Nodes()) }

func (n *node) otherClusters() []string {
	return slices.DeleteFunc(slices.Clone(n.Peers.ClusterNames()), func(cluster string) bool { return cluster == n.Self.Cluster })
}

func nodesOf(cluster string, nodes []string) []fleet.Place {
	places := make([]fleet.Place, len(nodes))
	for i, name := range nodes {
		places[i] = fleet.Place{Cluster: cluster, Node: name}
	}
	return places
}

func leadersOf(clusters []string) []fleet.Place {
	places := make([]fleet.Place, len(clusters))
	for i, cluster := range clusters {
		places[i] = fleet.Place{Cluster: cluster}
	}
	return places
}

func askAll[Request, Answer any](ctx context.Context, call namespacemigration.Call[Request, Answer], places []fleet.Place, limit time.Duration, request Request) []fanout.Reply[fleet.Place, Answer] {
	return fanout.Ask(ctx, places, limit, func(ctx context.Context, to fleet.Place) (Answer, error) { return call(ctx, to, request) })
}

// failures names those who gave an error.
func failures[Answer any](replies []fanout.Reply[fleet.Place, Answer]) (failed error) {
	for _, r := range replies {
		if r.Err != nil {
			failed = errors.Join(failed, fmt.Errorf("%s: %w", r.From, r.Err))
		}
	}
	return failed
}

// silent reports whether a reply is missing. A node that is too old for the call has no snapshots.
func silent(err error) bool { return err != nil && !errors.Is(err, errors.ErrUnsupported) }
