package namespacemigration_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	nm "github.com/droverdb/drover/usecases/namespacemigration"
)

func TestAMoveTakesOnlyTheNamespaceThatWasMeant(t *testing.T) {
	type clusters = map[string]nm.Standing
	has, lacks := nm.Standing{State: catalog.Active}, nm.Standing{}
	leftover := nm.Standing{State: catalog.Active, Record: custody.Record{Incoming: &custody.Incoming{Claimed: true}}}
	// Each request is sent to east. A cluster that is not listed has no leader.
	for _, c := range []struct {
		name        string
		clusters    clusters
		origin      string
		from, words string
		refusal     fault.Kind
	}{
		{name: "one cluster has it", clusters: clusters{"east": lacks, "north": has, "west": lacks}, from: "north"},
		{name: "the cluster that is asked has no leader", clusters: clusters{"north": has, "west": lacks}, refusal: fault.Unavailable, words: "cluster east cannot say"},
		{name: "another cluster has no leader", clusters: clusters{"east": has, "west": lacks}, from: "east"},
		{name: "two have it", clusters: clusters{"east": has, "north": has, "west": lacks}, refusal: fault.Conflict, words: "clusters east, north each have"},
		{name: "two have it and one is named", clusters: clusters{"east": has, "north": has, "west": lacks}, origin: "north", from: "north"},
		{name: "the other is the destination", clusters: clusters{"east": has, "north": lacks, "west": has}, from: "east"},
		{name: "the other is a barred copy", clusters: clusters{"east": has, "north": leftover, "west": lacks}, from: "east"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var from string
			service := nm.NewService("east", &nm.Peers{
				Clusters: []string{"east", "north", "west"},
				Standing: func(_ context.Context, at fleet.Place, _ string) (nm.Standing, error) {
					if standing, leads := c.clusters[at.Cluster]; leads {
						return standing, nil
					}
					return nm.Standing{}, errUnreachable
				},
				Begin: func(_ context.Context, at fleet.Place, _ migration.Request) (nm.Admission, error) {
					from = at.Cluster
					return nm.Admission{}, nil
				},
			})

			_, err := service.Create(t.Context(), migration.Request{Namespace: acme, OriginCluster: c.origin, Destination: fleet.Place{Cluster: "west"}})

			assert.Equal(t, c.from, from)
			if assert.Equal(t, c.refusal, fault.KindOf(err), err); c.words != "" {
				assert.ErrorContains(t, err, c.words)
			}
		})
	}
}

func TestASilentClusterWithNoPartInAMoveIsNotWaitedFor(t *testing.T) {
	for hung, limit := range map[string]time.Duration{"north": time.Second, "west": 10 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			answer := func(ctx context.Context, at fleet.Place) error {
				if at.Cluster == hung {
					<-ctx.Done()
				}
				return ctx.Err()
			}
			service := nm.NewService("east", &nm.Peers{
				Clusters: []string{"east", "north", "west"},
				Standing: func(ctx context.Context, at fleet.Place, _ string) (there nm.Standing, _ error) {
					if at.Cluster == "east" {
						there.State = catalog.Active
					}
					return there, answer(ctx, at)
				},
				Migrations: func(ctx context.Context, at fleet.Place, _ nm.Query) ([]nm.Listing, error) {
					return nil, answer(ctx, at)
				},
				Begin: func(context.Context, fleet.Place, migration.Request) (nm.Admission, error) {
					return nm.Admission{}, nil
				},
			})
			began := time.Now() // The clock is fake.

			_, err := service.Create(t.Context(), migration.Request{Name: "named", Namespace: acme, Destination: fleet.Place{Cluster: "west"}})

			assert.NoError(t, err)
			assert.Less(t, time.Since(began), limit, hung)
			assert.Equal(t, hung == "west", time.Since(began) > time.Second, "only the destination is waited for")
		})
	}
}

func TestAMoveToANodeBesideATwinOffersBothAndAdvisesNoDeletion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		w := newWorld(ctx, *seed)
		defer w.running.Wait()
		defer w.locked(cancel)
		w.start()
		w.locked(w.takeName)
		require.True(t, w.await(storyLimit, func() bool { return w.taken != nil }))

		err := w.moveFrom(w.east, toWest)

		assert.ErrorContains(t, err, "clusters east and west each have a namespace named acme")
		assert.ErrorContains(t, err, "drover move --cluster west")
		assert.NotContains(t, err.Error(), "delete")
	})
}
