package namespacemigration_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/migration"
)

func TestAMoveWaitsWhileItsDestinationIsNotListed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		w := newWorld(ctx, *seed)
		defer w.running.Wait()
		defer w.locked(cancel)
		var unlisted atomic.Bool
		w.plant = func(p *process) {
			p.ports.Peers.ListClusters = func() []string {
				if unlisted.Load() && p.ports.Self.Cluster == "east" {
					return []string{"east"}
				}
				return p.ports.Peers.Clusters
			}
		}
		w.start()
		w.locked(func() { w.move(migration.Request{Destination: toWest, Hold: true}) })
		w.awaitReady(t)

		unlisted.Store(true)
		time.Sleep(10 * time.Second)
		_, err := w.operator().service.Amend(w.ctx, moveName, migration.Amendment{Action: migration.Release})
		require.NoError(t, err)
		time.Sleep(10 * time.Second)
		w.requireCondition(t, migration.Waiting)

		unlisted.Store(false)
		w.requireEnd(t, migration.Completed)
	})
}
