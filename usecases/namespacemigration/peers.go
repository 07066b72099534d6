package namespacemigration

import (
	"context"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/shardmover"
)

// Call is one call between nodes. For the caller, the place is where it goes;
// for the handler, where it came from. It runs at most once, and an error's
// fault.Kind survives the trip.
type Call[Request, Answer any] func(context.Context, fleet.Place, Request) (Answer, error)

// None is the answer of a call that only succeeds or fails.
type None struct{}

// Peers is every call between nodes. Each is answered by the method of the same
// name, which says what it does.
type Peers struct {
	// Clusters are all that the settings name, this one too. ListClusters takes its place
	// if it is set, for a list that changes. Read them with ClusterNames.
	Clusters     []string
	ListClusters func() []string
	// Keeper is nil on a node that takes no snapshots.
	Keeper Keeper

	// These go to a cluster's leader, and its Controller answers.
	Standing   Call[string, Standing]
	Migrations Call[Query, []Listing]
	Plan       Call[migration.Request, migration.Plan]
	Begin      Call[migration.Request, Admission]
	Amend      Call[Amendment, migration.Status]

	// These go to a cluster's leader, and its Destination answers.
	Assess  Call[Proposal, Assessment]
	Prepare Call[migration.Migration, None]
	Level   Call[CatalogSync, Inspection]
	Inspect Call[Ticket, Inspection]
	Arm     Call[Arming, None]
	Accept  Call[migration.Migration, None]
	Confirm Call[Ticket, None]
	Discard Call[migration.Migration, Inspection]
	Settle  Call[Amendment, migration.Status]
	// A leader of an earlier release lacks this one, and it may be nil.
	Turn Call[TurnRequest, None]

	// These go to one node, and its Node answers.
	Facts     Call[string, Facts]
	Cue       Call[Cue, None]
	Reach     Call[uint64, None]
	Ship      Call[shardmover.Order, shardmover.Report]
	Progress  Call[Ticket, migration.Progress]
	Verifiers Call[Ticket, []catalog.Verifier]
	Warm      Call[Warming, None]
	Sync      Call[string, None]
	Open      Call[Opening, None]
	Strayed   Call[Ticket, []string]
	Release   Call[Ticket, None]
	// A node of an earlier release lacks these, and the error is then
	// errors.ErrUnsupported. If one is nil, its check is left out.
	Probe    Call[fleet.Place, string]
	Validate Call[catalog.Catalog, Validation]
	Running  Call[RunningQuery, gate.Running]
}

// ClusterNames returns the clusters as they are listed now. Do not change or keep the slice.
func (p *Peers) ClusterNames() []string {
	if p.ListClusters != nil {
		return p.ListClusters()
	}
	return p.Clusters
}

// NoPeers is the peers of a node that has no listener, and so moves nothing.
// Only the call that a Follower makes is there.
func NoPeers() *Peers {
	return &Peers{Standing: func(context.Context, fleet.Place, string) (Standing, error) {
		return Standing{}, fault.Unavailable.Errorf("this node has no peer listener")
	}}
}

// Ticket names a migration, and the controller that drives it.
type Ticket struct {
	Namespace string `json:"namespace"`
	UID       string `json:"uid"`
	Run       uint64 `json:"run,omitempty"`
	// Index is the Raft index that the node must have applied first.
	Index uint64 `json:"index,omitempty"`
}

func ticketOf(m *migration.Migration) Ticket {
	return Ticket{Namespace: m.Namespace, UID: m.UID, Run: m.Run}
}

// Standing is what a cluster's leader knows of a namespace.
type Standing struct {
	Record custody.Record `json:"record"`
	State  catalog.State  `json:"state"`
}

// Query selects migrations: the one of that name, or all. The other fields say how
// few are needed, and the answer may have more: an earlier release ignores them.
type Query struct {
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// List is what migration.Migration.List returns.
	List string `json:"list,omitempty"`
	// Ended, if not 0, asks for only so many of those that have ended, newest first.
	// They follow After, which is a place in that order as a list's cursor holds it.
	Ended int    `json:"ended,omitempty"`
	After string `json:"after,omitempty"`
}

// Listing is a migration as one cluster knows it.
type Listing struct {
	Status migration.Status `json:"status"`
	// Arriving says that this is the destination's copy of the record.
	Arriving bool `json:"arriving,omitempty"`
}

// Admission answers a request: with its migration, or with what blocks it.
type Admission struct {
	Status   migration.Status   `json:"status"`
	Blockers migration.Blockers `json:"blockers,omitempty"`
}

// Amendment is an operator's action on the migration of that name.
type Amendment struct {
	Name string `json:"name"`
	migration.Amendment
}

// Facts is what preflight needs to know of one node.
type Facts struct {
	HostVersion   string        `json:"host_version"`
	AsyncIndexing bool          `json:"async_indexing"`
	Now           time.Time     `json:"now"`
	Room          fleet.Room    `json:"room"`
	Holding       fleet.Holding `json:"holding"`
	// MemoryBytes estimates what the holding's active shards take when loaded.
	MemoryBytes int64              `json:"memory_bytes"`
	Blockers    migration.Blockers `json:"blockers,omitempty"`
	// Objects counts those in the holding's active shards, which is what the host limits.
	Objects int64 `json:"objects,omitempty"`
	// ObjectLimit is how many a namespace may have on this node, if it has a limit.
	ObjectLimit *int64 `json:"object_limit,omitempty"`
	// NestedFiltering says whether the node indexes object properties. It is nil if
	// its Drover does not say. NestedProperty names one, if the namespace has any.
	NestedFiltering *bool  `json:"nested_filtering,omitempty"`
	NestedProperty  string `json:"nested_property,omitempty"`
}

// Proposal asks a cluster whether it could take a namespace.
type Proposal struct {
	// UID is set when the migration exists already.
	UID         string          `json:"uid,omitempty"`
	Origin      fleet.Place     `json:"origin"`
	Destination fleet.Place     `json:"destination"`
	Catalog     catalog.Catalog `json:"catalog"`
	// Sources has the facts of the origin nodes that hold shards.
	Sources map[string]Facts `json:"sources,omitempty"`
	// Copied says that the shards have arrived, and need no more room.
	Copied bool `json:"copied,omitempty"`
}

// Assessment answers a proposal.
type Assessment struct {
	Node string     `json:"node,omitempty"`
	Room fleet.Room `json:"room"`
	// Now is the node's clock when the answer left.
	Now      time.Time          `json:"now,omitzero"`
	Blockers migration.Blockers `json:"blockers,omitempty"`
	// HostVersion is the node's. A leader that allows only equal versions leaves it out.
	HostVersion string `json:"host_version,omitempty"`
}

// CatalogSync gives the destination the origin's catalog.
type CatalogSync struct {
	Ticket
	Catalog catalog.Catalog `json:"catalog"`
	// Disarm, if not 0, has the copy disarmed first. It is a serial: see Arming.
	Disarm uint64 `json:"disarm,omitempty"`
}

// Inspection is the state of the destination's copy.
type Inspection struct {
	Digest string `json:"digest,omitempty"`
	Index  uint64 `json:"index,omitempty"`
	// Opened says that the destination owns the namespace already.
	Opened bool `json:"opened,omitempty"`
	// Unarmed says that an operator could not open the copy now. An earlier
	// release never says so.
	Unarmed bool `json:"unarmed,omitempty"`
}

// Arming readies the destination for a cutover.
type Arming struct {
	Migration migration.Migration `json:"migration"`
	Verifiers []catalog.Verifier  `json:"verifiers,omitempty"`
	// Serial rises with each call that arms or disarms, so that a late one is refused.
	Serial uint64 `json:"serial,omitempty"`
	// WarmOnly says that the copy is not whole, and stays unarmed.
	WarmOnly bool `json:"warm_only,omitempty"`
}

// Cue waits until a node's registry has come as far as the caller's record.
type Cue struct {
	Ticket
	Attempts int  `json:"attempts,omitempty"`
	Claimed  bool `json:"claimed,omitempty"`
	// Drain also waits for the requests that the node admitted before.
	Drain bool `json:"drain,omitempty"`
}

// Warming readies a destination node to serve.
type Warming struct {
	Ticket
	Verifiers []catalog.Verifier `json:"verifiers,omitempty"`
}

// Opening asks a node whether it can serve the shards that were switched to it.
type Opening struct {
	Ticket
	Shards []shard.ID `json:"shards,omitempty"`
}

func nodesOf(cluster string, nodes []string) []fleet.Place {
	places := make([]fleet.Place, len(nodes))
	for i, node := range nodes {
		places[i] = fleet.Place{Cluster: cluster, Node: node}
	}
	return places
}

// all makes the call to every place, each within a limit, or within ctx's for 0.
func (call Call[Request, Answer]) all(ctx context.Context, places []fleet.Place, limit time.Duration, request Request) []fanout.Reply[fleet.Place, Answer] {
	return fanout.Ask(ctx, places, limit, func(ctx context.Context, to fleet.Place) (Answer, error) { return call(ctx, to, request) })
}
