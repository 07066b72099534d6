// Package inventorycalls keeps released names.
//
// Deprecated: Use package calls.
package inventorycalls

import (
	"context"

	"github.com/droverdb/drover/cluster/calls"
	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/usecases/inventory"
)

// Deprecated: Use calls.Wire.Inventory.
func Serve(s *peer.Server, w inventory.Node) { calls.Wire{Server: s}.Inventory(fleet.Place{}, w) }

// Deprecated: Use calls.Wire.Probe.
func Probe(ctx context.Context, client *peer.Client) []survey.Link {
	return calls.Wire{Client: client}.Probe(ctx)
}

// Deprecated: Use calls.Wire.Inventory.
type Fleet struct {
	Self   fleet.Place
	Local  inventory.Node
	Client *peer.Client
}

// Clusters implements inventory.Fleet.
func (f Fleet) Clusters() []string { return f.current().Clusters() }

// At implements inventory.Fleet.
func (f Fleet) At(place fleet.Place) inventory.Node { return f.current().At(place) }

func (f Fleet) current() inventory.Fleet {
	if f.Local == nil { // A caller that asks only other nodes needs none.
		f.Local = new(inventory.LocalNode)
	}
	return calls.Wire{Client: f.Client}.Inventory(f.Self, f.Local)
}
