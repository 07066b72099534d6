package receipt

import (
	"context"
	"errors"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/index"
)

const (
	// askLimit bounds a question that is answered from memory, and lookLimit one that lists a store or backups.
	askLimit  = 5 * time.Second
	lookLimit = 15 * time.Second
	// eraseLimit bounds one try at a node or a store. What it has removed stays removed.
	eraseLimit = time.Minute
	// maxItems bounds each list of a receipt, and maxLeft that of an erasure's record.
	maxItems = 1000
	maxLeft  = 100
)

// Service answers on any node, for the whole fleet. Its errors are fault kinds.
type Service struct {
	ports Ports
	calls Calls

	records *index.Index[Record]
	// copies has the namespaces that were made from another, and moves the archived migrations, by namespace.
	copies *index.Index[custody.Record]
	moves  *index.Index[migration.Migration]
}

// NewService returns this node's part. connect gets the handlers of the calls, and
// returns the way to those of any node.
func NewService(ports Ports, connect func(handlers Calls) Calls) *Service {
	s := &Service{
		ports:   ports,
		records: index.New(ports.Journal.Receipts, func(r *Record) string { return r.Namespace }),
		moves:   index.New(ports.Journal.Moves, func(m *migration.Migration) string { return m.Namespace }),
		copies: index.New(ports.Journal.Namespaces, func(r *custody.Record) string {
			if r.Tenure == nil || r.Tenure.History.Sources == "" {
				return ""
			}
			return r.Namespace
		}),
	}
	here := Calls{Known: s.known, Cluster: s.checkCluster, Mentions: s.mentions, Begin: s.begin, Node: s.checkNode, Store: s.checkStore}
	there := connect(here)
	s.calls = Calls{
		Known: route(s, here.Known, there.Known), Cluster: route(s, here.Cluster, there.Cluster), Mentions: route(s, here.Mentions, there.Mentions),
		Begin: route(s, here.Begin, there.Begin), Node: route(s, here.Node, there.Node), Store: route(s, here.Store, there.Store),
	}
	return s
}

// route has this node answer for itself and its cluster, so that it needs no peer listener.
func route[Request, Answer any](s *Service, here, there Call[Request, Answer]) Call[Request, Answer] {
	return func(ctx context.Context, to fleet.Place, request Request) (Answer, error) {
		if self := s.ports.Self; to == self || to == (fleet.Place{Cluster: self.Cluster}) {
			return here(ctx, self, request)
		}
		return there(ctx, to, request)
	}
}

// silence is the item of a cluster or a node that gave no answer.
func silence(kind Kind, at fleet.Place, err error) Item {
	note := "it does not answer"
	if errors.Is(err, errors.ErrUnsupported) {
		note = "it runs an older Drover, which cannot be asked"
	}
	return Item{Kind: kind, Cluster: at.Cluster, Node: at.Node}.because(note, err)
}
