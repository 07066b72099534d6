package fleet

import (
	"slices"
	"strings"

	"github.com/droverdb/drover/entities/fault"
)

// maxClusterSet bounds the names in a ClusterSet.
const maxClusterSet = 64

// Policy is what may not be done to a namespace. The zero Policy forbids nothing.
type Policy struct {
	// Protected refuses its deletion, but not a move.
	Protected bool `json:"protected,omitempty"`
	// AllowedClusters, unless empty, are the only ones that it may be moved, cloned or restored to.
	AllowedClusters ClusterSet `json:"allowed_clusters,omitempty"`
}

// Allows reports whether the namespace may be brought to a cluster.
func (p Policy) Allows(cluster string) bool {
	return p.AllowedClusters == "" || slices.Contains(p.AllowedClusters.Names(), cluster)
}

// ClusterSet is names of clusters, sorted and joined by commas, so that a record
// which has one stays comparable.
type ClusterSet string

// NewClusterSet returns the set of these names, or fault.Invalid.
func NewClusterSet(names []string) (ClusterSet, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > maxClusterSet {
		return "", fault.Invalid.Errorf("the list names %d clusters, and the limit is %d", len(names), maxClusterSet)
	}
	for _, name := range names {
		if err := CheckName("cluster", name); err != nil {
			return "", err
		}
	}
	return ClusterSet(strings.Join(names, ",")), nil
}

// Names is sorted, and never nil.
func (s ClusterSet) Names() []string {
	if s == "" {
		return []string{}
	}
	return strings.Split(string(s), ",")
}
