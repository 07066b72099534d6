package inventorycalls

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/usecases/inventory"
)

// probeLimit is how long the listeners of one cluster have to greet.
const probeLimit = 5 * time.Second

var errNoListener = errors.New("other nodes cannot be asked, because DROVER_PEER_LISTEN is not set")

// Fleet implements inventory.Fleet.
type Fleet struct {
	Self  fleet.Place
	Local inventory.Witness
	// Client is nil on a node with no peer listener.
	Client *peer.Client
}

// Clusters implements inventory.Fleet.
func (f Fleet) Clusters() []string {
	clusters := []string{f.Self.Cluster}
	if f.Client == nil {
		return clusters
	}
	return append(clusters, slices.DeleteFunc(slices.Clone(f.Client.Clusters()), func(c string) bool { return c == f.Self.Cluster })...)
}

// At implements inventory.Fleet.
func (f Fleet) At(place fleet.Place) inventory.Witness {
	switch {
	case place == f.Self || place == fleet.Place{Cluster: f.Self.Cluster}:
		return f.Local
	case place.Node == "":
		return remote{f.Client, peer.Any(place)}
	}
	return remote{f.Client, peer.Node(place)}
}

// Probe tries every listener that a client knows of. The client may be nil.
func Probe(ctx context.Context, client *peer.Client) (found []survey.Link) {
	if client == nil {
		return nil
	}
	replies := survey.Canvass(ctx, client.Clusters(), probeLimit, func(ctx context.Context, cluster string) ([]peer.NodeInfo, error) {
		return client.Nodes(ctx, cluster), nil
	})
	for _, reply := range replies {
		for _, info := range reply.Value {
			link := survey.Link{Cluster: reply.From, Address: info.Address, Node: info.Node}
			if info.Err != nil {
				link.Defect, link.Error = defectOf(info), info.Err.Error()
			}
			found = append(found, link)
		}
	}
	return found
}

func defectOf(info peer.NodeInfo) survey.Defect {
	switch {
	case info.WrongSecret():
		return survey.WrongSecret
	case info.WrongCluster():
		return survey.WrongCluster
	}
	return survey.Unreachable
}
