package namespacecleanup_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/grace"
	"github.com/droverdb/drover/internal/schedule"
	"github.com/droverdb/drover/usecases/namespacecleanup"
)

// withAcme runs a test on a cluster that has acme, and whose leader n1 watches but runs no cascade.
func withAcme(t *testing.T, test func(t *testing.T, n guardedNode, s *grace.Service)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		d := newDrama(t, plot{}, bugs{}, point{}, mishap{})
		d.start("n1")
		synctest.Wait()
		test(t, d.member("n3"), d.member("n3").graces(nil))
	})
}

func deleteAcme(t *testing.T, s *grace.Service, query string) error {
	t.Helper()
	options, err := grace.ParseOptions(query)
	require.NoError(t, err)
	return s.Delete(t.Context(), grace.Request{Namespace: "acme", By: operator, Options: options})
}

func edit(t *testing.T, n guardedNode, change func(*custody.Record)) {
	t.Helper()
	_, err := n.Update(t.Context(), "acme", func(r *custody.Record) error { r.Namespace = "acme"; change(r); return nil })
	require.NoError(t, err)
}

func TestASecondRequestDuringAGracePeriod(t *testing.T) {
	for query, left := range map[string]time.Duration{
		"": 50 * time.Minute, "grace=1h": 50 * time.Minute, "grace=2h": 2 * time.Hour, "grace=1m": time.Minute, "grace=0": 0, "erase=true": 0,
	} {
		t.Run(query, func(t *testing.T) {
			withAcme(t, func(t *testing.T, n guardedNode, s *grace.Service) {
				require.NoError(t, deleteAcme(t, s, "grace=1h"))
				time.Sleep(10 * time.Minute)
				require.NoError(t, deleteAcme(t, s, query))
				assert.Equal(t, left, time.Until(s.Record("acme").Deletion.DueAt))
				assert.Equal(t, left == 0, n.Entry("acme").State == catalog.Deleting)

				undone, err := s.Undo(t.Context(), grace.Undo{Namespace: "acme"})
				if left == 0 {
					assert.Equal(t, fault.Conflict, fault.KindOf(err))
					assert.Equal(t, fault.Conflict, fault.KindOf(deleteAcme(t, s, "grace=1h")), "a 202 would promise a grace period")
					assert.NoError(t, deleteAcme(t, s, ""))
				} else {
					assert.Equal(t, grace.Undone{Cluster: "east", State: catalog.Active}, undone, "%v", err)
				}
			})
		})
	}
}

func TestTheDefaultGraceIsNeverDroppedBesideAnOlderNode(t *testing.T) {
	withAcme(t, func(t *testing.T, n guardedNode, s *grace.Service) {
		s.Default, s.Everywhere = time.Hour, func() bool { return false }
		s.Require = func(context.Context) error { return fault.Conflict.Errorf("upgrade n2") }
		for _, query := range []string{"", "grace=1m", "erase=true"} {
			assert.ErrorContains(t, deleteAcme(t, s, query), "upgrade n2", query)
		}
		assert.Equal(t, catalog.Active, n.Entry("acme").State)

		require.NoError(t, deleteAcme(t, s, "grace=0"))
		assert.Equal(t, catalog.Deleting, n.Entry("acme").State)
		assert.Empty(t, n.List(), "an older leader would leave the record behind")
	})
}

func TestADeletionThatAnOlderLeaderLeftBehindSparesTheNextNamespace(t *testing.T) {
	withAcme(t, func(t *testing.T, n guardedNode, _ *grace.Service) {
		earlier := &deletion.Pending{ID: "old", Outcome: deletion.Final, Index: n.Entry("acme").Index - 1}
		edit(t, n, func(r *custody.Record) { r.Deletion = earlier })
		time.Sleep(time.Minute)
		assert.Equal(t, catalog.Active, n.Entry("acme").State)
		assert.Empty(t, n.List())
	})
}

func TestAResumeThatOvertakesADeletionDoesNotKeepItOpen(t *testing.T) {
	withAcme(t, func(t *testing.T, n guardedNode, s *grace.Service) {
		require.NoError(t, deleteAcme(t, s, "grace=1h"))
		require.NoError(t, n.SetState(t.Context(), "acme", catalog.Active, n.Entry("acme").Index))
		time.Sleep(2 * time.Second)
		assert.Equal(t, catalog.Suspended, n.Entry("acme").State)
	})
}

func moving(to fleet.Place, phase migration.Phase) *migration.Migration {
	return &migration.Migration{UID: "m", Namespace: "acme", Origin: fleet.Place{Cluster: "east", Node: "n1"}, Destination: to, Phase: phase}
}

func TestAGracePeriodCancelsAMoveToAnotherClusterAndWaitsOutAFence(t *testing.T) {
	withAcme(t, func(t *testing.T, n guardedNode, s *grace.Service) {
		edit(t, n, func(r *custody.Record) { r.Migration = moving(fleet.Place{Cluster: "west"}, migration.Cutover) })
		require.NoError(t, deleteAcme(t, s, "grace=1m"))
		assert.False(t, s.Record("acme").Migration.Copying())

		edit(t, n, func(r *custody.Record) {
			r.Migration = moving(fleet.Place{Cluster: "east", Node: "n2"}, migration.DestinationFinalize)
		})
		time.Sleep(10 * time.Minute)
		assert.Equal(t, catalog.Suspended, n.Entry("acme").State)
		require.Len(t, s.Due(), 1)
		assert.Equal(t, 9*time.Minute, time.Since(s.Due()[0]))

		edit(t, n, func(r *custody.Record) { r.Migration.Phase = migration.OriginCleanup })
		time.Sleep(time.Second)
		assert.Equal(t, catalog.Deleting, n.Entry("acme").State)
	})
}

func TestANamespaceInAGracePeriodKeepsItsPolicy(t *testing.T) {
	withAcme(t, func(t *testing.T, n guardedNode, s *grace.Service) {
		require.NoError(t, deleteAcme(t, s, "grace=1h"))
		_, err := n.policies().Answer(t.Context(), schedule.Change{Namespace: "acme", Protected: new(true)})
		assert.ErrorContains(t, err, "drover undelete acme")
	})
}

func TestEveryListHasAGracePeriodInPlaceOfAnEarlierReceipt(t *testing.T) {
	withAcme(t, func(t *testing.T, n guardedNode, s *grace.Service) {
		require.NoError(t, deleteAcme(t, s, ""))
		require.NoError(t, n.member("n1").cascade().Tick(t.Context()))
		for _, name := range n.members {
			require.NoError(t, n.node(name).sweeper().Pass(t.Context()))
		}
		n.create("acme", belongings)
		require.NoError(t, deleteAcme(t, s, "grace=1h"))

		all, err := n.statuses().List(t.Context())
		require.NoError(t, err)
		require.Len(t, all, 1)
		assert.Equal(t, deletion.Grace, all[0].Step)
		assert.Equal(t, time.Hour, time.Until(all[0].Request.DueAt))
		recent, err := n.statuses().ListRecent(t.Context(), 0)
		require.NoError(t, err)
		assert.Equal(t, all, recent)
	})
}

func TestARecordDoesNotNameANodeThatHadLeftBeforeIt(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n := w.node("n1")
		coordinator := n.coordinator(namespacecleanup.WithStore(n.store()))
		w.marked("acme", small)
		require.NoError(t, coordinator.Tick(t.Context()))
		w.members = []string{"n1", "n2"}
		w.marked("globex", small)
		require.NoError(t, coordinator.Tick(t.Context()))

		pages := decodeAll[deletion.Page](w.pages)
		require.Len(t, pages, 2)
		assert.Equal(t, w.members, pages[1].Nodes)
		assert.Greater(t, pages[1].Lines[0].ID, pages[0].Lines[0].ID)
	})
}
