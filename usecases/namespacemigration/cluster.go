package namespacemigration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/turns"
)

// askLimit bounds a question whose answer the asker can do without.
const askLimit = 3 * time.Second

// Cluster is one node's access to its own cluster and to the others. The parts
// of this package on that node share it.
type Cluster struct {
	Self     fleet.Place
	Journal  Journal
	Raft     Raft
	Catalogs Catalogs
	Peers    *Peers
	Limits   Limits
	Logger   logrus.FieldLogger
	// Turns keeps fences apart from the deletion cascade's removals. It may be nil.
	Turns *turns.Turns
	// RequirePolicies fails unless every node of a cluster honours a fleet.Policy. It may be nil.
	RequirePolicies func(ctx context.Context, cluster string) error

	indexing sync.Once
	indexed  indexes
}

// nodesUp returns the members that no operator has declared down.
func (c *Cluster) nodesUp(m *migration.Migration) []fleet.Place {
	return c.without(m.DownNodes, c.Raft.Nodes())
}

func (c *Cluster) without(down, nodes []string) []fleet.Place {
	return nodesOf(c.Self.Cluster, slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return slices.Contains(down, node) }))
}

// update changes a namespace's record.
func (c *Cluster) update(ctx context.Context, namespace string, change func(*custody.Record) error) (custody.Record, error) {
	return c.Journal.Records.Update(ctx, namespace, func(r *custody.Record) error {
		if err := change(r); err != nil {
			return err
		}
		if !r.Empty() {
			r.Namespace = namespace
		}
		return nil
	})
}

// EndTenure forgets which incarnation a namespace was. The deletion cascade
// calls it before it frees the name, so that the next owner is a new one.
func (c *Cluster) EndTenure(ctx context.Context, namespace string) error {
	_, err := c.update(ctx, namespace, func(r *custody.Record) error {
		r.Vacate()
		return nil
	})
	return err
}

// awaitApplied waits a little for nodes to apply all that this leader has. It makes
// what follows prompt; nothing is wrong if a node is late.
func (c *Cluster) awaitApplied(ctx context.Context, limit time.Duration, nodes []fleet.Place) {
	c.Peers.Reach.all(ctx, nodes, limit, c.Raft.Announce())
}

// standing asks a cluster about a namespace, and does not wait long.
func (c *Cluster) standing(ctx context.Context, at fleet.Place, namespace string) (Standing, error) {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	return c.Peers.Standing(ctx, at, namespace)
}

func (c *Cluster) members() []fleet.Place { return nodesOf(c.Self.Cluster, c.Raft.Nodes()) }

// tellAll makes a call to every place, and names those where it failed.
func tellAll[Request any](ctx context.Context, call Call[Request, None], places []fleet.Place, request Request) error {
	var failed error
	for _, r := range call.all(ctx, places, 0, request) {
		if r.Err != nil {
			failed = errors.Join(failed, fmt.Errorf("node %s: %w", r.From, r.Err))
		}
	}
	return failed
}
