// Package discovery keeps released names.
//
// Deprecated: Use package calls.
package discovery

import (
	"github.com/droverdb/drover/cluster/calls"
	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/usecases/locator"
)

// Deprecated: Use calls.Fleet.
type Fleet = calls.Fleet

// Deprecated: Use calls.Wire.Fleet.
func NewFleet(client *peer.Client, server *peer.Server) calls.Fleet {
	return calls.Wire{Server: server, Client: client}.Fleet()
}

// Deprecated: Use calls.Wire.Lookups.
func Testify(server *peer.Server, node *locator.LocalNode) {
	calls.Wire{Server: server}.Lookups(node.Answer)
}
