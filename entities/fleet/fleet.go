// Package fleet names the clusters and nodes that Drover works across.
package fleet

import (
	"regexp"
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/fault"
)

// Place is a cluster, or one node of it.
type Place struct {
	Cluster string `json:"cluster,omitempty"`
	Node    string `json:"node,omitempty"`
}

func (p Place) String() string {
	if p.Cluster == "" || p.Node == "" {
		return p.Cluster + p.Node
	}
	return p.Cluster + "/" + p.Node
}

// Room is what a node has left for more shards.
type Room struct {
	FreeDiskBytes   int64 `json:"free_disk_bytes"`
	TotalDiskBytes  int64 `json:"total_disk_bytes"`
	FreeMemoryBytes int64 `json:"free_memory_bytes"`
}

// Holding is the part of one namespace that one node stores.
type Holding struct {
	Namespace string `json:"namespace"`
	Node      string `json:"node"`
	Shards    int    `json:"shards"`
	// Bytes is what it takes on disk, and Slack the part of that which is no
	// data: padding and temporary files.
	Bytes int64 `json:"bytes"`
	Slack int64 `json:"slack,omitempty"`
}

// Size is the bytes of data. Unlike Bytes, it stays about the same in a move.
func (h Holding) Size() int64 { return h.Bytes - h.Slack }

var (
	namePattern      = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)
	namespacePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,62}$`)
)

// CheckName accepts the name of a cluster, a node or a migration; what says
// which. An accepted name is safe in a path, a header and a label.
func CheckName(what, name string) error {
	if !namePattern.MatchString(name) {
		return fault.Invalid.Errorf("%s %.140q is not valid: use 1 to 128 letters, digits, dots, dashes and underscores, starting with a letter or a digit", what, name)
	}
	return nil
}

// CheckNamespace accepts every name that the host accepts for a namespace.
func CheckNamespace(name string) error {
	if !namespacePattern.MatchString(name) {
		return fault.Invalid.Errorf("namespace %.140q is not valid: a namespace has lower-case letters, digits and dashes only", name)
	}
	return nil
}

// CheckCluster accepts one of the known clusters, and otherwise lists them.
func CheckCluster(name string, known []string) error {
	if !slices.Contains(known, name) {
		return fault.Invalid.Errorf("there is no cluster %.140q: the clusters are %s", name, strings.Join(known, ", "))
	}
	return nil
}
