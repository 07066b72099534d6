package namespacesnapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/internal/copyengine"
	"github.com/droverdb/drover/usecases/shardmover"
)

// greetLimit is how long a node has to show that it is worth waiting for in a pause.
const greetLimit = time.Second

// captureMoment returns the namespace at one moment. Its files last while the snapshot is Capturing.
func (n *node) captureMoment(ctx context.Context, info snapshot.Info, a *activity) (snapshot.Manifest, snapshot.Files, error) {
	m, blockers, err := n.draft(ctx, info.Namespace, info.KeptBy)
	if err := cmp.Or(err, blocked(blockers)); err != nil {
		return m, nil, err
	}
	up := n.nodesToPause(ctx, info, m.Catalog)
	ends := inPlace{node: n, info: info}
	engine := copyengine.Engine{
		Source: ends, Sink: ends, Observer: ends, Job: shardmover.Job{UID: info.UID, Namespace: info.Namespace},
		Run:         uint64(time.Now().UnixNano()), //nolint:gosec // It is after 1970.
		PauseBudget: n.Limits.PauseBudget, StallLimit: n.Limits.Stall, Advanced: time.Now(),
	}
	// Most slow requests only read, and do no harm. They are waited for once a pause has run out.
	if a.pauseRanOut {
		_, err = engine.Approach(ctx, clients{node: n, namespace: info.Namespace, up: up})
	} else {
		_, err = engine.Converge(ctx)
	}
	if err != nil {
		return m, nil, err
	}
	last, at, err := n.finishPaused(ctx, &engine, up)
	if a.pauseRanOut = a.pauseRanOut || errors.Is(err, errPauseRanOut); err != nil {
		return m, nil, err
	}
	m.Info, m.Catalog = info, last.Catalog
	m.Info.CreatedAt, m.Catalog.Outsiders = at.UTC(), nil
	files, err := n.collect(ctx, &m, last.Sources, engine.Run)
	if err != nil {
		return m, nil, err
	}
	if err := m.Check(); err != nil {
		return m, nil, fault.Permanent.Errorf("it could not be restored: %w", err)
	}
	return m, files, nil
}

// nodesToPause returns those that answer. No request reaches the copy that a move has
// left, so nobody is held for it.
func (n *node) nodesToPause(ctx context.Context, info snapshot.Info, c catalog.Catalog) (up []fleet.Place) {
	if old := n.oldCopyOf(info); info.KeptBy != "" {
		if _, live := old.place(c); old.move == nil || !live {
			return nil
		}
	}
	for _, r := range askAll(ctx, n.calls.Pause, n.members(), greetLimit, snapshot.Pause{UID: info.UID}) {
		if r.Err == nil {
			up = append(up, r.From)
		}
	}
	return up
}

// finishPaused holds the namespace's requests until a round finds nothing to do.
// A request that outlasts its share of the budget is not waited for: if it writes, a round shows that.
func (n *node) finishPaused(ctx context.Context, engine *copyengine.Engine, up []fleet.Place) (_ copyengine.Round, at time.Time, _ error) {
	const drainShare = 4
	if len(up) > 0 {
		endTurn, err := n.takeTurn(ctx, engine)
		defer endTurn()
		if err != nil {
			return copyengine.Round{}, at, err
		}
	}
	budget := n.Limits.PauseBudget
	defer askAll(context.WithoutCancel(ctx), n.calls.Pause, up, greetLimit, snapshot.Pause{UID: engine.Job.UID})
	ctx, cancel := context.WithTimeoutCause(ctx, budget, errPauseRanOut)
	defer cancel()
	askAll(ctx, n.calls.Pause, up, budget/drainShare, snapshot.Pause{UID: engine.Job.UID, For: budget})
	// This node need not lead, and must know every change that a client was told of.
	if err := n.Raft.Barrier(ctx); err != nil {
		return copyengine.Round{}, at, err
	}
	last, err := engine.Finish(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errPauseRanOut) {
		err = fmt.Errorf("%w after %s, since a write was still running or too many shards had changed: slow the writers, or raise DROVER_PAUSE_BUDGET", errPauseRanOut, budget)
	}
	return last, time.Now(), err
}

// collect adds the holders' images to a manifest, in the order of its catalog.
func (n *node) collect(ctx context.Context, m *snapshot.Manifest, holders []string, run uint64) (snapshot.Files, error) {
	replies := askAll(ctx, n.calls.Seal, nodesOf(n.Self.Cluster, holders), 0, snapshot.Sealing{UID: m.Info.UID, Run: run})
	if err := failures(replies); err != nil {
		return nil, err
	}
	images, places := map[shard.ID]snapshot.Image{}, map[shard.ID]heldShard{}
	for _, r := range replies {
		var files snapshot.Files = peerFiles{node: n, at: r.From, info: m.Info, run: run, images: r.Value}
		if r.From == n.Self {
			files = capturedFiles{node: n, uid: m.Info.UID, run: run}
		}
		for i, image := range r.Value {
			images[image.Shard], places[image.Shard] = image, heldShard{files: files, index: i}
		}
	}
	var all gatheredFiles
	for _, collection := range m.Catalog.Collections {
		for _, s := range collection.Shards {
			id := shard.ID{Collection: collection.Name, Name: s.Name}
			image, ok := images[id]
			if !ok {
				return nil, fmt.Errorf("node %s has no image of %s", s.Node, id)
			}
			m.Shards, all = append(m.Shards, image), append(all, places[id])
			m.Info.Shards, m.Info.Bytes, m.Info.Objects = m.Info.Shards+1, m.Info.Bytes+image.Bytes(), m.Info.Objects+image.Checksum.Objects
			if !image.Active {
				m.Info.InactiveShards++
			}
		}
	}
	return all, nil
}

// inPlace is the engine's source, sink and observer for images that stay on
// their nodes. Such a sink has nothing to prepare, and nobody relies on it yet.
type inPlace struct {
	node *node
	info snapshot.Info
}

func (p inPlace) Catalog() (catalog.Catalog, error) {
	n, namespace := p.node, p.info.Namespace
	c, err := n.Catalogs.Read(namespace)
	if err != nil {
		return c, err
	}
	record, _ := n.Journal.Records.Get(namespace)
	switch {
	case record.Closed() && p.info.KeptBy == "":
		return c, fault.Permanent.Errorf("namespace %s was deleted", namespace)
	case record.Closed() && c.State == catalog.Suspended && !record.Deletion.Suspended:
		c.State = catalog.Active // Only its grace period has suspended it.
	}
	if err := n.has(namespace, record, p.info.KeptBy); err != nil {
		return c, err
	}
	if p.info.KeptBy == "" && (record.Tenure == nil || record.Tenure.Incarnation != p.info.Incarnation) {
		return c, fault.Permanent.Errorf("namespace %s was deleted, and another has its name", namespace)
	}
	if old := n.oldCopyOf(p.info); old.move != nil {
		c, _ = old.place(c)
	}
	return c, blocked(append(uncapturable(c), n.Catalogs.Busy(namespace)...))
}

func (p inPlace) Ship(ctx context.Context, holder string, order shardmover.Order) (shardmover.Report, error) {
	return p.node.calls.Capture(ctx, fleet.Place{Cluster: p.node.Self.Cluster, Node: holder}, order)
}

func (inPlace) SyncCatalog(context.Context, catalog.Catalog, string) (uint64, error) { return 0, nil }
func (inPlace) HasCatalog(context.Context, string) (bool, error)                     { return true, nil }
func (inPlace) Holds(catalog.Shard) bool                                             { return false }
func (inPlace) CalledComplete() bool                                                 { return false }
func (inPlace) MarkIncomplete(context.Context) error                                 { return nil }
func (inPlace) Shipping([]string)                                                    {}
func (inPlace) Shipped(migration.Progress)                                           {}
func (inPlace) Throttling(time.Duration)                                             {}
