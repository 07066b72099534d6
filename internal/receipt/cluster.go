package receipt

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

const restored = "it has been restored, and serves here"

// Question asks a cluster, a node or a store what it holds of a deleted namespace.
type Question struct {
	Subject
	// Home and Index are the cluster that deleted it, and the deletion's mark there.
	Home  string `json:"home,omitempty"`
	Index uint64 `json:"index,omitempty"`
	// GoneAt is when it was gone. What was made later under its name is another's.
	GoneAt time.Time `json:"gone_at"`
	// Offloaded says that it had offloaded tenants.
	Offloaded bool `json:"offloaded,omitempty"`
	// Erase has the place first remove what it can.
	Erase bool `json:"erase,omitempty"`
	// Store is the one that a node is asked about.
	Store string `json:"store,omitempty"`
}

func (q Question) check() error {
	if err := fleet.CheckNamespace(q.Namespace); err != nil || q.Incarnation == "" {
		return err
	}
	return fleet.CheckName("incarnation", q.Incarnation)
}

func (q Question) is(incarnation string) bool {
	return incarnation != "" && incarnation == q.Incarnation
}

// ClusterAnswer is what a cluster's records and its host say.
type ClusterAnswer struct {
	Findings
	Members []string `json:"members"`
	Lived   bool     `json:"lived,omitempty"`
	// Restored says that the namespace is back, and NameInUse that another has its name.
	Restored  bool `json:"restored,omitempty"`
	NameInUse bool `json:"name_in_use,omitempty"`
}

// catchUp keeps a node that is behind, or is starting, from answering.
func (s *Service) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, askLimit)
	defer cancel()
	if err := s.ports.Host.Barrier(ctx); err != nil {
		return fault.Unavailable.Errorf("node %s cannot catch up with a leader: %w", s.ports.Self, err)
	}
	if len(s.ports.Host.Nodes()) == 0 {
		return fault.Unavailable.Errorf("node %s is still starting", s.ports.Self)
	}
	return nil
}

// inspection is one look at this cluster.
type inspection struct {
	Ports
	Question
	answer ClusterAnswer
	record custody.Record
	sweeps []sweep
	// present says that the host has the name, and held that this is the subject or a copy of it.
	present, held bool
}

func (s *Service) checkCluster(ctx context.Context, _ fleet.Place, q Question) (ClusterAnswer, error) {
	if err := q.check(); err != nil {
		return ClusterAnswer{}, err
	}
	if err := s.catchUp(ctx); err != nil {
		return ClusterAnswer{}, err
	}
	// Work is read before what it leads to, and a copy before its removal, so that nothing slips between two reads.
	in := inspection{Ports: s.ports, Question: q, answer: ClusterAnswer{Members: s.ports.Host.Nodes()}}
	if err := in.findWork(ctx); err != nil {
		return ClusterAnswer{}, err
	}
	in.record, _ = s.ports.Journal.Namespaces.Get(q.Namespace)
	in.present, _ = s.ports.Host.Lookup(q.Namespace)
	in.sweeps = s.sweeps(q.Namespace)
	in.findCopy()
	in.findSweeps()
	in.findClones(s.copies.All())
	ctx, cancel := context.WithTimeout(ctx, lookLimit-askLimit)
	defer cancel()
	if !q.Erase {
		in.findBackups(ctx)
	}
	in.findOffloaded(ctx)
	return in.answer, nil
}

func (in *inspection) remains(item Item) {
	item.Cluster = in.Self.Cluster
	in.answer.Remaining = append(in.answer.Remaining, item)
}

func (in *inspection) unchecked(item Item) {
	item.Cluster = in.Self.Cluster
	in.answer.Unchecked = append(in.answer.Unchecked, item)
}

func (in *inspection) isSubject(p sweep) bool {
	return in.Home == in.Self.Cluster && p.Index == in.Index
}

func (in *inspection) isRestored(r custody.Record) bool {
	return r.Tenure != nil && in.is(r.Tenure.Incarnation) && r.Tenure.Epoch > in.Epoch
}

func (in *inspection) findWork(ctx context.Context) error {
	if in.Snapshots == nil || in.Incarnation == "" {
		return nil
	}
	record, _ := in.Journal.Namespaces.Get(in.Namespace)
	snapshots, restores, err := in.Snapshots.Readers(ctx, in.Incarnation, in.Erase && !in.isRestored(record))
	for _, s := range snapshots {
		in.remains(Item{Kind: Work, Node: s.Origin.Node, Name: s.Name, Note: fmt.Sprintf("a snapshot to store %s is %s", s.Store, s.Phase)})
	}
	for _, r := range restores {
		in.remains(Item{Kind: Work, Node: r.Destination.Node, Name: r.Name, Note: fmt.Sprintf("a restore is %s, and its files may be on the disk", r.Phase)})
	}
	return err
}

// findCopy looks at what the host has under the name now.
func (in *inspection) findCopy() {
	r := in.record
	_, left := r.Pointer(in.Incarnation)
	serves := r.Tenure != nil && in.is(r.Tenure.Incarnation)
	in.answer.Lived = in.Home == in.Self.Cluster || left || serves || slices.Contains(in.History.Clusters.Names(), in.Self.Cluster)
	in.held = true
	switch incoming := r.Incoming; {
	case slices.ContainsFunc(in.sweeps, func(p sweep) bool { return in.isSubject(p) && p.Finished == 0 }):
	case in.isRestored(r):
		in.answer.Restored = true
		in.remains(Item{Kind: Cluster, Note: restored, Lasting: true})
	case serves:
		in.remains(Item{Kind: Cluster, Note: "a copy of it still serves here"})
	case r.Role() == custody.RoleSuperseded && in.is(r.Migration.Incarnation):
		if in.held = in.present; in.present {
			in.remains(Item{Kind: Cluster, Name: r.Migration.Name, Note: "the copy that a move left here has yet to be removed"})
		}
	case incoming != nil && (in.is(incoming.Migration.Incarnation) || incoming.Migration.Origin.Cluster == in.Home && incoming.Migration.CreatedAt().Before(in.GoneAt)):
		in.remains(Item{Kind: Cluster, Name: incoming.Migration.Name, Note: "the copy that an unfinished move made here has yet to be removed"})
	default:
		in.held, in.answer.NameInUse = false, in.present
	}
}

// mayBeOurs accepts the removal of a copy that a move or a restore had left, unless its record says whose it was.
func (in *inspection) mayBeOurs(p sweep) bool {
	if in.is(p.Incarnation) {
		return true
	}
	if p.Reason == deletion.Moved {
		return p.Incarnation == "" && in.Incarnation != "" && in.answer.Lived
	}
	return p.Reason != deletion.Deleted
}

// findSweeps names the nodes that have yet to remove an earlier copy. The deletion's own are in its record.
func (in *inspection) findSweeps() {
	for _, p := range in.sweeps {
		if in.isSubject(p) || !in.mayBeOurs(p) {
			continue
		}
		for _, node := range p.Owing {
			in.remains(Item{Kind: Disk, Node: node, Note: "it has yet to confirm that an earlier copy is gone"})
		}
		for _, node := range p.departed {
			in.unchecked(departed(in.Self.Cluster, node))
		}
	}
}

func departed(cluster, node string) Item {
	return Item{Kind: Disk, Cluster: cluster, Node: node, Note: "it left its cluster before it confirmed", Lasting: true}
}

func (in *inspection) findClones(copies []custody.Record) {
	for _, r := range copies {
		switch history := r.Tenure.History; {
		case in.is(r.Tenure.Incarnation) || r.Namespace == in.Namespace && in.held:
		case history.CopiedFrom(in.Incarnation):
			in.remains(Item{Kind: Clone, Name: r.Namespace, Note: "a namespace that was made from it"})
		case history.CopiedFrom(fleet.BackupOf(in.Namespace)):
			in.unchecked(Item{Kind: Clone, Name: r.Namespace, Note: "a namespace that was made from a backup of one with this name"})
		}
	}
}

func (in *inspection) findOffloaded(ctx context.Context) {
	if in.Offload == nil && in.Offloaded && in.Home == in.Self.Cluster {
		in.unchecked(Item{Kind: Offloaded, Note: "it had offloaded tenants, and the offload module is not enabled", Lasting: true})
	}
	if in.Offload == nil || !in.answer.Lived {
		return
	}
	switch objects, where, err := in.Offload.Count(ctx, in.Namespace); {
	case err != nil:
		in.unchecked(Item{Kind: Offloaded}.because("the bucket cannot be listed", err))
	case objects > 0:
		in.remains(Item{Kind: Offloaded, Note: "the bucket has files under its name", Detail: fmt.Sprintf("%d under %s", objects, where)})
	default:
		in.answer.Cleared = append(in.answer.Cleared, Item{Kind: Offloaded, Cluster: in.Self.Cluster})
	}
}
