package namespacemigration_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/gate"
	nm "github.com/droverdb/drover/usecases/namespacemigration"
	"github.com/droverdb/drover/usecases/shardmover"
)

func newCollection(id shard.ID, node string, version uint64) catalog.Collection {
	return catalog.Collection{
		Name: id.Collection, Definition: []byte("0"), Layout: catalog.Layout{"vector": "0"}, Version: version,
		Shards: []catalog.Shard{{Name: id.Name, Node: node, Activity: catalog.Open}},
	}
}

func drop(c *catalog.Catalog, name string) {
	c.Collections = slices.DeleteFunc(slices.Clone(c.Collections), func(have catalog.Collection) bool { return have.Name == name })
}

func put(c *catalog.Catalog, collection catalog.Collection) {
	drop(c, collection.Name)
	c.Collections = append(c.Collections, collection)
	slices.SortFunc(c.Collections, func(a, b catalog.Collection) int { return strings.Compare(a.Name, b.Name) })
}

func sameDefinitions(a, b []catalog.Collection) bool {
	return slices.EqualFunc(a, b, func(x, y catalog.Collection) bool { return x.Name == y.Name && bytes.Equal(x.Definition, y.Definition) })
}

// exists reports whether clients have been told that a shard's collection does.
func (w *world) exists(i int) bool {
	return slices.ContainsFunc(w.collections, func(c catalog.Collection) bool { return c.Name == shards[i].Collection })
}

// followSchema does to the disks what the host does: a new collection gets an
// empty shard, and a dropped one loses its files.
func (w *world) followSchema(c *cluster, before, next *state) {
	if !next.catalog.State.Live() {
		return
	}
	for _, id := range shards {
		switch was, is := holder(&before.catalog, id), holder(&next.catalog, id); {
		case was == "" && is != "":
			w.node(is).folders[id] = &folder{}
		case was != "" && is == "":
			if next.record.Incoming != nil {
				w.checkReplacement(c, id)
			}
			for _, n := range c.nodes {
				delete(n.folders, id)
			}
		}
	}
}

// alteration is a client's change of a definition, in the entry of that index.
type alteration func(w *world, c *catalog.Catalog, index uint64)

func redefine(c *catalog.Catalog, id shard.ID, part string, index uint64) {
	collection, _ := c.Collection(id.Collection)
	collection.Layout = maps.Clone(collection.Layout)
	collection.Layout[part] = strconv.FormatUint(index, 10)
	collection.Definition, collection.Version = []byte(collection.Layout[part]), index
	put(c, collection)
}

// addProperty leaves the files that were copied right.
func addProperty(_ *world, c *catalog.Catalog, index uint64) {
	redefine(c, shards[0], fmt.Sprint("property/", index), index)
}

// changeIndex makes them wrong, so the shard must be copied again.
func changeIndex(w *world, c *catalog.Catalog, index uint64) {
	redefine(c, shards[1], "vector", index)
	w.indexes[1]++
	w.node(holder(c, shards[1])).folders[shards[1]].index++
}

func addCollection(w *world, c *catalog.Catalog, index uint64) {
	if !w.exists(2) {
		put(c, newCollection(shards[2], c.Home, index))
	}
}

func dropCollection(_ *world, c *catalog.Catalog, _ uint64) { drop(c, shards[2].Collection) }

// alter makes a change through the gate, and reports whether that is over.
func (w *world) alter(n *node, change alteration) (over bool) {
	_ = w.request(n, gate.Ordinary, func(n *node) error {
		return w.throughRaft(n, func(c *catalog.Catalog) {
			change(w, c, n.cluster.head().index+1)
			w.collections, over = c.Collections, true
		})
	})
	w.locked(func() { over = over || w.deleted })
	return over
}

// change has a client make changes, one after another. The lock is held.
func (w *world) change(changes ...alteration) {
	w.persist(func(p *process) bool {
		time.Sleep(time.Microsecond)
		for len(changes) > 0 && w.alter(p.node, changes[0]) {
			changes = changes[1:]
		}
		return len(changes) == 0
	})
}

// changeAndRelease makes each kind of change to a held move, with time to catch
// up after each, and then lets it cut over. The lock is held.
func (w *world) changeAndRelease() {
	changes := []alteration{addProperty, changeIndex, addCollection, dropCollection}
	w.persist(func(p *process) bool {
		for ; len(changes) > 0; changes = changes[1:] {
			if !w.alter(p.node, changes[0]) {
				return false
			}
			time.Sleep(210 * time.Millisecond)
		}
		_, err := p.service.Amend(p.ctx, moveName, migration.Amendment{Action: migration.Release})
		return err == nil
	})
}

// asAnEarlierOrigin sends what a release sent that never withdraws a copy.
func asAnEarlierOrigin(p *process) {
	p.w.oldOrigin = true
	peers := *p.ports.Peers
	p.ports.Peers.Ship = func(ctx context.Context, to fleet.Place, order shardmover.Order) (shardmover.Report, error) {
		order.ReplayOnly = false
		return peers.Ship(ctx, to, order)
	}
	p.ports.Peers.Level = func(ctx context.Context, to fleet.Place, l nm.CatalogSync) (nm.Inspection, error) {
		return peers.Level(ctx, to, nm.CatalogSync{Ticket: l.Ticket, Catalog: l.Catalog})
	}
}

// restartHeld makes a held move copy its shards again, with no change of the catalog.
var restartHeld = story{to: toWest, hold: true, in: migration.Ready, ends: migration.Completed, act: func(w *world) {
	w.kill(w.node("e2"), downFor)
	w.after(time.Second, w.changeAndRelease)
	w.trouble(func() { time.Sleep(2 * time.Second) })
}}

func TestADestinationDisarmsByItselfForAnOriginThatDoesNot(t *testing.T) {
	for _, s := range []story{changingMove, restartHeld} {
		assert.Empty(t, s.tell(t, *seed, none, asAnEarlierOrigin).violations)
	}
}

func TestAHeldMoveLeavesReadyOnlyWhileShardsAreMissing(t *testing.T) {
	watchMove(t, true, nil, func(t *testing.T, w *world) {
		armed := func() bool { return w.migration().Phase == migration.Ready && w.west.head().record.Incoming.Armed }
		require.True(t, w.reaches(migration.Ready, storyLimit))
		w.locked(func() { w.change(addProperty) })
		assert.False(t, w.reaches(migration.Migrating, time.Second), "a new property needs no copy")

		for _, change := range []alteration{changeIndex, addCollection} {
			require.True(t, w.await(storyLimit, armed))
			w.locked(func() { w.change(change) })
			require.True(t, w.reaches(migration.Migrating, time.Second))
		}
		require.True(t, w.await(storyLimit, armed))
		w.locked(func() { assert.Empty(t, w.violations) })
	})
}

// The origin dies at each point of a copy that is being made again.
func TestSettleOpensOnlyACopyThatIsWhole(t *testing.T) {
	s := story{to: toWest, hold: true, in: migration.Ready, act: func(w *world) {
		w.change(changeIndex)
		w.after(300*time.Millisecond, func() { w.persist(func(p *process) bool { w.release(p); return true }) })
		w.trouble(func() { time.Sleep(400 * time.Millisecond) })
	}}
	said := map[bool]int{}
	for _, at := range sample(mishap{at: writes}.among(s.tell(t, 1, none, nil).passed), min(*stride, 2), "") {
		watchMove(t, true, nil, func(t *testing.T, w *world) {
			require.True(t, w.reaches(migration.Ready, storyLimit))
			w.locked(func() {
				w.faults = only(at, mishap{after: func(w *world, _ *process) {
					w.givenUp = migration.OriginSide
					for _, n := range w.east.nodes {
						w.kill(n, time.Hour)
					}
				}})
				s.act(w)
			})
			require.True(t, w.await(storyLimit, func() bool { return w.givenUp != "" }), at)
			time.Sleep(operatorsRest)
			p := w.listener(w.node("w1").Place)
			status, err := p.service.Get(p.ctx, moveName)
			if err != nil || status.Phase.Committed() {
				return
			}
			complete := strings.Contains(status.Conditions[0].Message, "its copy was complete")
			said[complete]++
			assert.Equal(t, complete, w.settle(p.node, migration.DestinationSide) == "", at)
			w.locked(func() {
				assert.Empty(t, w.violations, at)
				for i := range shards[:firstShards] {
					f, _ := w.folderOf(w.west.head(), i)
					assert.True(t, !complete || f != nil && f.delivered, "%s was opened without %s", at, shards[i])
				}
			})
		})
	}
	assert.Len(t, said, 2, "the status must have said both")
}

func (w *world) release(p *process) {
	_, _ = p.service.Amend(p.ctx, moveName, migration.Amendment{Action: migration.Release})
}

func TestACallToArmThatArrivesLateDoesNotArm(t *testing.T) {
	sent := make(chan nm.Arming, 1)
	watchMove(t, true, func(p *process) {
		arm := p.ports.Peers.Arm
		p.ports.Peers.Arm = func(ctx context.Context, to fleet.Place, a nm.Arming) (nm.None, error) {
			select {
			case sent <- a:
			default:
			}
			return arm(ctx, to, a)
		}
	}, func(t *testing.T, w *world) {
		require.True(t, w.reaches(migration.Ready, storyLimit))
		w.locked(func() {
			w.cut = func(_, to fleet.Place) bool { return to == toWest && w.migration().Phase == migration.Migrating }
			w.change(changeIndex)
		})
		require.True(t, w.await(storyLimit, func() bool { return !w.west.head().record.Incoming.Armed }))
		time.Sleep(time.Second)

		p := w.listener(fleet.Place{Cluster: "west"})
		_, err := p.destination.Arm(p.ctx, w.node("e1").Place, <-sent)

		assert.ErrorContains(t, err, "a later call")
		w.locked(func() { assert.False(t, w.west.head().record.Incoming.Armed) })
	})
}

func TestABrokenStreamIsResumed(t *testing.T) {
	const all = firstShards * len(files{}) * fileBytes
	second := point{call{node: "e2", port: "Image.Stream", kind: reads}, 1}
	w := clusterMove.tell(t, *seed, only(second, mishap{before: func(w *world, _ *process) { w.breakStream = true }}), nil)
	require.Empty(t, w.violations)
	assert.Greater(t, w.streamed, all)
	assert.Less(t, w.streamed, all+len(files{})*fileBytes)
}

// staysArmed is a journal in which a copy, once armed, stays so.
type staysArmed struct{ nm.Table[custody.Record] }

func (s staysArmed) Update(ctx context.Context, key string, change func(*custody.Record) error) (custody.Record, error) {
	return s.Table.Update(ctx, key, func(r *custody.Record) error {
		armed := r.Incoming != nil && r.Incoming.Armed
		err := change(r)
		if armed && r.Incoming != nil {
			r.Incoming.Armed = true
		}
		return err
	})
}
