package matrix_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

// vault is the folder store of a site.
const vault = "vault"

// complete asks for one of "snapshots" or "restores", and returns its name once it is Completed.
func complete(ctx context.Context, root *harness.Client, kind, body string) (string, error) {
	var work harness.Migration // The fields that matter here have the same names.
	if err := root.Do(ctx, http.MethodPost, "/v1/drover/"+kind, json.RawMessage(body), &work); err != nil {
		return "", err
	}
	return work.Name, harness.Await(ctx, work.Name+" to complete", func() error {
		switch err := root.Do(ctx, http.MethodGet, "/v1/drover/"+kind+"/"+work.Name, nil, &work); {
		case err != nil:
			return err
		case !work.Phase.Ended():
			return errors.New(work.String())
		case work.Phase != migration.Completed || work.Has("SearchesDiffer") || kind == "restores" && work.Receipt.Questions == 0:
			return harness.GiveUp(fmt.Errorf("%s, with %+v", work, work.Receipt))
		}
		return nil
	})
}

func (n *namespace) remove(ctx context.Context) error {
	return errors.Join(n.node.Root().DeleteNamespace(ctx, n.name), n.node.Root().WaitUntilGone(ctx, n.name))
}

// replaceByClone clones the tried twin on its node, and deletes the source.
func replaceByClone(ctx context.Context, w *twins) (err error) {
	source := *w.tried
	w.tried.name += "-clone"
	if w.tried.token, err = w.site.issuer.Token(w.tried.name, "owner"); err != nil {
		return err
	}
	if _, err := complete(ctx, source.node.Root(), "restores", fmt.Sprintf(`{"from":{"namespace":%q},"namespace":%q}`, source.name, w.tried.name)); err != nil {
		return err
	}
	return errors.Join(source.remove(ctx), w.writeSome(ctx))
}

// restoreOn takes a snapshot of the tried twin, deletes it, and brings it back on a node.
func restoreOn(node *harness.Node) func(context.Context, *twins) error {
	return func(ctx context.Context, w *twins) error {
		name, err := complete(ctx, node.Root(), "snapshots", fmt.Sprintf(`{"namespace":%q,"store":%q}`, w.tried.name, vault))
		if err != nil {
			return err
		}
		if err := w.tried.remove(ctx); err != nil {
			return err
		}
		w.tried.node = node
		_, err = complete(ctx, node.Root(), "restores", fmt.Sprintf(`{"from":{"snapshot":%q},"destination":{"node":%q}}`, name, node.Name))
		return err
	}
}
