package placement

import (
	"cmp"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
)

const (
	defaultConcurrency = 2
	maxConcurrency     = 16
	defaultTolerance   = 10
)

var errNothingNamed = fault.Invalid.Errorf("name the node or the cluster that was drained")

// Kind is what an operation does.
type Kind string

// The kinds.
const (
	Drain     Kind = "drain"
	Rebalance Kind = "rebalance"
	// Return undoes a drain, and moves back what it moved.
	Return Kind = "return"
)

// Request asks for an operation.
type Request struct {
	Kind Kind `json:"kind"`
	// By is the user who asks. The same request from another is still the same.
	By string `json:"by,omitempty"`
	// Name makes the request repeatable. Empty means a generated name.
	Name string `json:"name,omitempty"`
	// Subject is the node or cluster to drain or to return to, or the cluster to rebalance.
	Subject fleet.Place `json:"subject"`
	// Destination confines a drain's moves to a cluster or a node.
	Destination       fleet.Place `json:"destination,omitzero"`
	TolerancePercent  float64     `json:"tolerance_percent,omitempty"`
	Concurrency       int         `json:"concurrency"`
	MaxBytesPerSecond int64       `json:"max_bytes_per_second,omitempty"`
	// Exclude is set by Excluding, and read by Excluded. It is one string so that requests can be compared.
	Exclude string `json:"exclude,omitempty"`
}

// normal fills in the defaults, and reports what can never be right.
func (r Request) normal() (Request, error) {
	r.Concurrency = cmp.Or(r.Concurrency, defaultConcurrency)
	if r.Kind == Rebalance {
		r.TolerancePercent = cmp.Or(r.TolerancePercent, defaultTolerance)
	}
	switch {
	case r.Concurrency < 1 || r.Concurrency > maxConcurrency:
		return r, fault.Invalid.Errorf("concurrency is %d: use 1 to %d", r.Concurrency, maxConcurrency)
	case r.Kind == Rebalance && (r.TolerancePercent < 1 || r.TolerancePercent > 100):
		return r, fault.Invalid.Errorf("tolerance_percent is %g: use 1 to 100", r.TolerancePercent)
	case r.Kind == Drain && r.Subject == fleet.Place{}:
		return r, fault.Invalid.Errorf("a drain needs a node, or a cluster and a destination")
	case r.Kind == Return && r.Subject == fleet.Place{}:
		return r, errNothingNamed
	case r.Name != "":
		if err := fleet.CheckName("name", r.Name); err != nil {
			return r, err
		}
	}
	return r, migration.Amendment{Action: migration.Limit, MaxBytesPerSecond: r.MaxBytesPerSecond}.Check()
}

// covers reports whether a node is, or is part of, a place.
func covers(place, node fleet.Place) bool {
	return place.Cluster == node.Cluster && (place.Node == "" || place.Node == node.Node)
}
