package calls

import (
	"context"
	"slices"
	"time"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/usecases/inventory"
)

// probeLimit is how long the listeners of one cluster have to greet.
const probeLimit = 5 * time.Second

// Inventory has the server answer with the local node, and returns the way to every node.
func (w Wire) Inventory(self fleet.Place, local inventory.Node) inventory.Fleet {
	catchUp := func(ctx context.Context) (none, error) { return none{}, local.CatchUp(ctx) }
	return inventoryFleet{clusters: w.Fleet().Clusters, self: self, local: local, remote: remoteNode{
		census:  declare(w, toAny, "inventory.census", listBytes, within(local, inventory.Node.Census)),
		stats:   declare(w, toAny, "inventory.stock", listBytes, within(local, inventory.Node.Stock)),
		catchUp: declare(w, toAny, "inventory.catch_up", defaultBytes, noRequest(catchUp)),
		links:   declare(w, toAny, "inventory.links", defaultBytes, noRequest(local.Links)),
		list:    declare(w, toAny, "deletions.list", listBytes, within(local, inventory.Node.List)),
		get:     declare(w, toAny, "deletions.get", defaultBytes, anyCaller(local.Get)),
		preview: declare(w, toAny, "deletions.preview", listBytes, anyCaller(local.Preview)),
	}}
}

// within makes a handler of a node's method. A caller of the first release sends the zero scope.
func within[Answer any](node inventory.Node, ask func(inventory.Node, context.Context) (Answer, error)) call[inventory.Scope, Answer] {
	return func(ctx context.Context, _ fleet.Place, scope inventory.Scope) (Answer, error) {
		return ask(scope.Narrow(node), ctx)
	}
}

type inventoryFleet struct {
	clusters func() []string
	self     fleet.Place
	local    inventory.Node
	remote   remoteNode
}

func (f inventoryFleet) Clusters() []string {
	others := slices.DeleteFunc(f.clusters(), func(c string) bool { return c == f.self.Cluster })
	return append([]string{f.self.Cluster}, others...)
}

func (f inventoryFleet) At(place fleet.Place) inventory.Node {
	if place == f.self || place == (fleet.Place{Cluster: f.self.Cluster}) {
		return f.local
	}
	f.remote.at = place
	return f.remote
}

type remoteNode struct {
	at      fleet.Place
	scope   inventory.Scope
	census  call[inventory.Scope, survey.Cluster]
	stats   call[inventory.Scope, survey.Stock]
	catchUp call[none, none]
	links   call[none, []survey.Link]
	list    call[inventory.Scope, []deletion.Status]
	get     call[string, deletion.Status]
	preview call[string, deletion.Preview]
}

func (r remoteNode) Within(scope inventory.Scope) inventory.Node {
	r.scope = scope
	return r
}

func (r remoteNode) Census(ctx context.Context) (survey.Cluster, error) {
	return r.census(ctx, r.at, r.scope)
}

func (r remoteNode) Stock(ctx context.Context) (survey.Stock, error) {
	return r.stats(ctx, r.at, r.scope)
}

func (r remoteNode) CatchUp(ctx context.Context) error {
	_, err := r.catchUp(ctx, r.at, none{})
	return err
}

func (r remoteNode) Links(ctx context.Context) ([]survey.Link, error) {
	return r.links(ctx, r.at, none{})
}

func (r remoteNode) List(ctx context.Context) ([]deletion.Status, error) {
	return r.list(ctx, r.at, r.scope)
}

func (r remoteNode) Get(ctx context.Context, namespace string) (deletion.Status, error) {
	return r.get(ctx, r.at, namespace)
}

func (r remoteNode) Preview(ctx context.Context, namespace string) (deletion.Preview, error) {
	return r.preview(ctx, r.at, namespace)
}

// Probe tries every listener in the settings.
func (w Wire) Probe(ctx context.Context) (found []survey.Link) {
	if w.Client == nil {
		return nil
	}
	replies := fanout.Ask(ctx, w.Client.Clusters(), probeLimit, func(ctx context.Context, cluster string) ([]peer.NodeInfo, error) {
		return w.Client.Nodes(ctx, cluster), nil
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
