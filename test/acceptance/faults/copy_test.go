package faults_test

import (
	"context"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

// bulk is a namespace whose bytes outweigh the protocol's.
type bulk struct {
	name, key string
	home      *harness.Node
}

func newBulk(t *testing.T, home *harness.Node, objects []harness.Object) *bulk {
	b := &bulk{home: home}
	b.name, b.key = newNamespace(t, home)
	class := harness.Collection(collection)
	class.VectorIndexType = "flat"
	require.NoError(t, b.owner().CreateCollection(t.Context(), class))
	require.NoError(t, home.Cluster.Settle(t.Context()))
	require.NoError(t, workload.Import(t.Context(), b.owner(), objects))
	return b
}

func (b *bulk) owner() *harness.Client { return b.home.Client(b.key) }

func (b *bulk) objects(t *testing.T) []harness.Object {
	objects, err := b.owner().Objects(t.Context(), collection, "")
	require.NoError(t, err)
	return objects
}

// link is the one that the next move sends over.
func (b *bulk) link() *harness.Link {
	return fleet.Link(b.home.Cluster.Name, opposite(b.home.Cluster).Name)
}

func (b *bulk) startMove(t *testing.T, bytesPerSecond int64) move {
	return startMove(t, harness.MoveRequest{Namespace: b.name, MaxBytesPerSecond: bytesPerSecond}, b.home, opposite(b.home.Cluster).Nodes[1])
}

// moveAcross returns the bytes that passed the link.
func (b *bulk) moveAcross(t *testing.T, meanwhile func(move)) int64 {
	link := b.link()
	before := link.Sent()
	m := b.startMove(t, 0)
	meanwhile(m)
	m.await(t, migration.Completed)
	b.home = m.to
	return link.Sent() - before
}

func TestALargeCopyMeetsABadLinkAndAFullDisk(t *testing.T) {
	b := newBulk(t, east().Nodes[1], workload.Seeded(1, 1000, 2048).Objects(collection, "", "bulk"))
	model := workload.NewModel(b.objects(t))
	whole := b.moveAcross(t, func(move) {})
	require.Greater(t, whole, int64(8<<20))
	intact := func(t *testing.T) {
		require.NoError(t, model.Check(b.objects(t)))
		awaitOnlyCopy(t, b.name, b.home)
	}

	t.Run("a link cut at 90% sends under 20% again", func(t *testing.T) {
		healAfter(t)
		link := b.link()
		link.CutAfter(whole * 9 / 10)
		sent := b.moveAcross(t, func(m move) {
			awaitTrue(t, "the link to be cut", link.IsCut)
			status, err := m.from.Root().WaitForMigration(t.Context(), m.name, "report the cut", func(s harness.Migration) bool { return len(s.Conditions) > 0 })
			require.NoError(t, err)
			require.Equal(t, migration.Migrating, status.Phase)
			link.Heal()
		})
		again := float64(sent-whole) / float64(whole)
		t.Logf("%d bytes with no fault and %d with the cut: %.1f%% was sent again", whole, sent, 100*again)
		require.Less(t, again, 0.2)
		intact(t)
	})

	t.Run("a corrupted byte is caught", func(t *testing.T) {
		healAfter(t)
		b.link().CorruptAfter(whole / 2)
		sent := b.moveAcross(t, func(move) {})
		t.Logf("%d bytes with no fault and %d with the corruption", whole, sent)
		// The byte may have hit an index, which reading the objects does not touch.
		require.Greater(t, sent, whole+whole/100, "nothing was sent again")
		intact(t)
	})

	t.Run("a full disk fails the move cleanly", func(t *testing.T) {
		if errNoVolumes != nil {
			t.Skip(errNoVolumes)
		}
		healAfter(t)
		// The link stops halfway, so that preflight has passed and the copy has not.
		link := b.link()
		link.CutAfter(whole / 2)
		m := b.startMove(t, 0)
		awaitTrue(t, "half of the copy", link.IsCut)
		require.NoError(t, volumes[m.to].Fill(t.Context(), uint64(whole/8)))
		link.Heal()

		status := m.await(t, migration.Failed)
		require.Regexp(t, "disk|space", status.Error)
		require.Contains(t, status.Error, m.to.Name)
		intact(t)

		require.NoError(t, heal(t.Context()))
		b.moveAcross(t, func(move) {})
		intact(t)
	})
}

func TestAMoveEndsUnderAWriterFasterThanItsReplay(t *testing.T) {
	harness.Slow(t)
	const batchSize, dimensions, bytesPerSecond = 20, 256, 1 << 20
	healAfter(t)
	vectors := workload.Seeded(2, batchSize, dimensions)
	b := newBulk(t, east().Nodes[2], vectors.Objects(collection, "", "first"))
	writer := b.owner()

	// Each writer rewrites keys of its own, with no rest, and counts its rounds.
	const writers, keysEach = 2, 50 * batchSize
	var written [writers]atomic.Int64
	writing, stop := context.WithCancel(t.Context())
	defer stop()
	var group errgroup.Group
	for w := range writers {
		group.Go(func() error {
			for writing.Err() == nil {
				batch := vectors.Objects(collection, "", "later")
				for i := range batch {
					n := int(written[w].Load()) + i
					batch[i].ID, batch[i].Properties["number"] = harness.ID(batchSize+w*keysEach+n%keysEach), n+1
				}
				if err := writer.Batch(t.Context(), batch); err != nil {
					return err
				}
				written[w].Add(batchSize)
			}
			return nil
		})
	}

	m := b.startMove(t, bytesPerSecond)
	var slowed bool
	var backlog int64
	_, err := m.from.Root().WaitForMigration(t.Context(), m.name, "complete", func(s harness.Migration) bool {
		if !slowed && s.Has(migration.SlowingWriters) {
			// At that rate the backlog would take minutes. It is refused if the move has just committed.
			_ = m.from.Root().Limit(t.Context(), m.name, 0)
		}
		slowed, backlog = slowed || s.Has(migration.SlowingWriters), max(backlog, s.Progress.Backlog)
		return s.Phase == migration.Completed
	})
	require.NoError(t, err)
	stop()
	require.NoError(t, group.Wait(), "a writer was failed, not slowed")
	require.True(t, slowed, "the writers never outran the replay")
	t.Logf("%d and %d writes; the backlog peaked at %d", written[0].Load(), written[1].Load(), backlog)

	b.home = m.to
	numbers := map[string]string{}
	for _, got := range b.objects(t) {
		numbers[got.ID] = fmt.Sprint(got.Properties["number"])
	}
	for w := range writers {
		total := int(written[w].Load())
		for n := max(0, total-keysEach); n < total; n++ {
			require.Equal(t, strconv.Itoa(n+1), numbers[harness.ID(batchSize+w*keysEach+n%keysEach)])
		}
	}
}
