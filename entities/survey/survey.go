// Package survey describes a cluster as it was found: its nodes, their room,
// and where each namespace really lies.
package survey

import (
	"time"

	"github.com/droverdb/drover/entities/fleet"
)

// Cluster is one cluster at one moment.
type Cluster struct {
	Name string `json:"name"`
	// Error says why the cluster did not answer. All below is then empty.
	Error  string `json:"error,omitempty"`
	Leader string `json:"leader,omitempty"`
	// Drained says that the whole cluster takes no new namespace.
	Drained bool `json:"drained,omitempty"`
	// TellsIncarnations says that a namespace without an Incarnation has none. Older nodes leave it out.
	TellsIncarnations bool `json:"tells_incarnations,omitempty"`
	// Nodes and Namespaces are sorted by name.
	Nodes      []Node      `json:"nodes"`
	Namespaces []Namespace `json:"namespaces"`
	// Homes counts the namespaces by home node, for a caller that asked for no more.
	Homes map[string]int `json:"homes,omitempty"`
}

// Node is a member of a cluster.
type Node struct {
	Name string `json:"name"`
	// Storage is false for a member that only votes.
	Storage bool `json:"storage,omitempty"`
	Drained bool `json:"drained,omitempty"`
	// Error says why the node did not answer. Its Stock is then empty.
	Error string `json:"error,omitempty"`
	Stock
}

// Open reports whether the node can take a namespace now.
func (n Node) Open() bool { return n.Storage && !n.Drained && n.Error == "" }

// Stock is what a node says of itself: its versions, free room and shard sizes.
type Stock struct {
	Version     string `json:"version,omitempty"`
	HostVersion string `json:"host_version,omitempty"`
	// Features names what its Drover can do. One that is too old to say has none.
	Features []string        `json:"features,omitempty"`
	Room     fleet.Room      `json:"room"`
	Holdings []fleet.Holding `json:"holdings,omitempty"`
	// Proxies are those that have asked the node lately.
	Proxies []Proxy `json:"proxies,omitempty"`
	// PeersFileProblem is why it cannot use its file of peers, and keeps an older list.
	PeersFileProblem string `json:"peers_file_problem,omitempty"`
}

// Proxy is a front proxy, and the clusters that it lists.
type Proxy struct {
	Name     string   `json:"name"`
	Clusters []string `json:"clusters"`
	// Default is its --default-cluster, if it was given one.
	Default string `json:"default,omitempty"`
	// PeersFileProblem is as in Stock.
	PeersFileProblem string `json:"peers_file_problem,omitempty"`
}

// Namespace is one cluster's copy of a namespace.
type Namespace struct {
	Name string `json:"name"`
	Home string `json:"home,omitempty"`
	// State is the host's: active, suspended, deleting and so on.
	State string `json:"state,omitempty"`
	// Incarnation is set once the namespace has changed cluster.
	Incarnation string `json:"incarnation,omitempty"`
	// Migration names the running one, and Heading is where it leads.
	Migration string       `json:"migration,omitempty"`
	Heading   fleet.Place  `json:"heading,omitzero"`
	Policy    fleet.Policy `json:"policy,omitzero"`
	// DueAt is the end of its grace period, if it has been deleted with one.
	DueAt time.Time `json:"due_at,omitzero"`
	// Shadow marks a copy that does not serve: it is arriving, or superseded.
	Shadow   bool            `json:"shadow,omitempty"`
	Holdings []fleet.Holding `json:"holdings,omitempty"`
}

// Deleting reports whether the namespace is marked for deletion.
func (n Namespace) Deleting() bool { return n.State == "deleting" }

// Total adds up the shards and the sizes of holdings.
func Total(holdings []fleet.Holding) (shards int, bytes int64) {
	for _, h := range holdings {
		shards += h.Shards
		bytes += h.Size()
	}
	return shards, bytes
}
