// Package placementcalls keeps released names.
//
// Deprecated: Use package calls.
package placementcalls

import (
	"github.com/droverdb/drover/cluster/calls"
	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/usecases/placement"
)

// Deprecated: Use calls.Wire.Placement.
func Serve(s *peer.Server, local placement.ClusterClient) { calls.Wire{Server: s}.Placement("", local) }

// Deprecated: Use calls.Wire.Placement.
func Branches(client *peer.Client, self string, local placement.ClusterClient) func(cluster string) placement.ClusterClient {
	if local == nil { // A caller that asks only other clusters needs none.
		local = new(placement.LocalCluster)
	}
	return calls.Wire{Client: client}.Placement(self, local)
}
