// Package inventorycalls carries the inventory's questions between nodes.
package inventorycalls

import (
	"context"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/usecases/inventory"
)

// maxListBytes is room for some hundred thousand namespaces.
const maxListBytes = 64 << 20

type nothing struct{}

var (
	census       = peer.Method[nothing, survey.Cluster]{Name: "inventory.census", MaxBytes: maxListBytes}
	stock        = peer.Method[nothing, survey.Stock]{Name: "inventory.stock", MaxBytes: maxListBytes}
	catchUp      = peer.Method[nothing, nothing]{Name: "inventory.catch_up"}
	links        = peer.Method[nothing, []survey.Link]{Name: "inventory.links"}
	listDeletion = peer.Method[nothing, []deletion.Status]{Name: "deletions.list", MaxBytes: maxListBytes}
	getDeletion  = peer.Method[string, deletion.Status]{Name: "deletions.get"}
	preview      = peer.Method[string, deletion.Preview]{Name: "deletions.preview", MaxBytes: maxListBytes}
)

// Serve lets peers question this node.
func Serve(s *peer.Server, w inventory.Witness) {
	census.Handle(s, func(ctx context.Context, _ nothing) (survey.Cluster, error) { return w.Census(ctx) })
	stock.Handle(s, func(ctx context.Context, _ nothing) (survey.Stock, error) { return w.Stock(ctx) })
	catchUp.Handle(s, func(ctx context.Context, _ nothing) (nothing, error) { return nothing{}, w.CatchUp(ctx) })
	links.Handle(s, func(ctx context.Context, _ nothing) ([]survey.Link, error) { return w.Links(ctx) })
	listDeletion.Handle(s, func(ctx context.Context, _ nothing) ([]deletion.Status, error) { return w.List(ctx) })
	getDeletion.Handle(s, w.Get)
	preview.Handle(s, w.Preview)
}

// remote is a witness on another node.
type remote struct {
	client *peer.Client
	target peer.Target
}

func (r remote) Census(ctx context.Context) (survey.Cluster, error) {
	return call(ctx, r, census, nothing{})
}

func (r remote) Stock(ctx context.Context) (survey.Stock, error) {
	return call(ctx, r, stock, nothing{})
}

func (r remote) CatchUp(ctx context.Context) error {
	_, err := call(ctx, r, catchUp, nothing{})
	return err
}

func (r remote) Links(ctx context.Context) ([]survey.Link, error) {
	return call(ctx, r, links, nothing{})
}

func (r remote) List(ctx context.Context) ([]deletion.Status, error) {
	return call(ctx, r, listDeletion, nothing{})
}

func (r remote) Get(ctx context.Context, namespace string) (deletion.Status, error) {
	return call(ctx, r, getDeletion, namespace)
}

func (r remote) Preview(ctx context.Context, namespace string) (deletion.Preview, error) {
	return call(ctx, r, preview, namespace)
}

func call[Req, Resp any](ctx context.Context, r remote, method peer.Method[Req, Resp], request Req) (answer Resp, err error) {
	if r.client == nil {
		return answer, errNoListener
	}
	return method.Call(ctx, r.client, r.target, request)
}
