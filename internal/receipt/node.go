package receipt

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

// NodeAnswer is what one node's disk holds, and which stores the node has.
type NodeAnswer struct {
	Findings
	// Stores has the id of each that answers, by its name. That of a new one is empty.
	Stores map[string]string `json:"stores,omitempty"`
}

func (s *Service) checkNode(ctx context.Context, _ fleet.Place, q Question) (answer NodeAnswer, err error) {
	if err := errors.Join(q.check(), s.catchUp(ctx)); err != nil {
		return answer, err
	}
	self := s.ports.Self
	if local := s.ports.Snapshots; local != nil {
		if q.Erase {
			if err := local.EraseLocal(ctx, q.Incarnation); err != nil {
				return answer, err
			}
		}
		entries, err := local.LocalSnapshots(ctx)
		if err != nil {
			return answer, err
		}
		answer.Findings = q.sort(entries, Item{Kind: Disk, Cluster: self.Cluster, Node: self.Node, Store: snapshot.Local})
	}
	answer.Stores = map[string]string{}
	for _, r := range fanout.Ask(ctx, s.storeNames(), askLimit, func(ctx context.Context, name string) (string, error) {
		return s.ports.Stores[name].Identify(ctx, false)
	}) {
		if r.Err != nil {
			answer.Unchecked = append(answer.Unchecked, Item{Kind: Store, Cluster: self.Cluster, Store: r.From}.because("it cannot be used", r.Err))
		} else {
			answer.Stores[r.From] = r.Value
		}
	}
	return answer, nil
}

func (s *Service) storeNames() []string { return slices.Sorted(maps.Keys(s.ports.Stores)) }

// sort finds the subject's snapshots, and those of its clones, among a place's.
func (q Question) sort(entries []snapshot.Entry, place Item) (found Findings) {
	for _, entry := range entries {
		info, item := entry.Info, place
		item.Name, item.CreatedAt, item.ExpiresAt = info.Name, info.CreatedAt, info.ExpiresAt()
		switch {
		case info.Namespace == "":
			item.Note, item.Detail = "it has a damaged snapshot, whose namespace is not known", entry.Unusable
			found.Unchecked = append(found.Unchecked, item)
			continue
		case q.is(info.Incarnation) && info.KeptBy != "":
			item.Kind = KeptCopy
		case q.is(info.Incarnation):
			item.Kind, item.Detail = Snapshot, entry.Unusable
		case info.History.CopiedFrom(q.Incarnation):
			item.Kind, item.Note = Clone, "a snapshot of a namespace that was made from it"
		default:
			continue
		}
		found.Remaining = append(found.Remaining, item)
	}
	found.Remaining = bounded(found.Remaining, maxItems)
	return found
}

func (s *Service) checkStore(ctx context.Context, _ fleet.Place, q Question) (Findings, error) {
	store := s.ports.Stores[q.Store]
	if store == nil {
		return Findings{}, fault.NotFound.Errorf("node %s has no store %.140q", s.ports.Self, q.Store)
	}
	if err := q.check(); err != nil {
		return Findings{}, err
	}
	if q.Erase {
		if err := store.Erase(ctx, q.Namespace, q.Incarnation); err != nil {
			return Findings{}, err
		}
	}
	entries, err := store.List(ctx, "")
	if err != nil {
		return Findings{}, err
	}
	place := Item{Kind: Store, Cluster: s.ports.Self.Cluster, Store: q.Store}
	found := q.sort(entries, place)
	if len(found.left()) > 0 {
		return found, nil
	}
	holds, err := store.Holds(ctx, q.Namespace, q.Incarnation)
	if holds {
		place.Note = "it has files of an unfinished upload or a removed snapshot, until its next sweep"
		found.Remaining = append(found.Remaining, place)
	} else {
		found.Cleared = append(found.Cleared, place)
	}
	return found, err
}
