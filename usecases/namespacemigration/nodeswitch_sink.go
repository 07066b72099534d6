package namespacemigration

import (
	"context"
	"fmt"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/internal/copyengine"
)

// nodeSink is the copy on another node of this cluster. Raft brings that node the catalog.
type nodeSink struct {
	*driver
	node string
	// synced is the digest of the last catalog, and validated that of the last
	// collections which the node has accepted.
	synced, validated string
}

func (s *nodeSink) Holds(shard catalog.Shard) bool { return shard.Node == s.node }

func (s *nodeSink) CalledComplete() bool { return s.ready() }

func (s *nodeSink) MarkIncomplete(ctx context.Context) error {
	s.armed = nil
	return s.leaveReady(ctx)
}

func (s *nodeSink) SyncCatalog(ctx context.Context, c catalog.Catalog, digest string) (uint64, error) {
	if digest == s.synced {
		return c.Version(), nil
	}
	if _, err := s.outdateArmed(ctx, c); err != nil {
		return 0, err
	}
	s.Raft.Announce()
	collections := collectionsDigest(c)
	if collections != s.validated {
		if err := s.validate(ctx, c, s.node, c.Nodes(), validations.objectionsAsNewNode); err != nil {
			return 0, err
		}
	}
	s.synced, s.validated = digest, collections
	return c.Version(), nil
}

func (s *nodeSink) HasCatalog(context.Context, string) (bool, error) { return true, nil }

func (s *nodeSink) arm(ctx context.Context, m *migration.Migration, _ copyengine.Round) error {
	if _, err := s.Peers.Warm(ctx, m.Destination, Warming{Ticket: ticketOf(m)}); err != nil {
		return fmt.Errorf("ready node %s: %w", s.node, err)
	}
	return nil
}
