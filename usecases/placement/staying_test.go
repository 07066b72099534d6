package placement

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

func eastToWest(t *testing.T, exclude ...string) Request {
	request, err := Request{Kind: Drain, Subject: east(""), Destination: fleet.Place{Cluster: "west"}}.Excluding(exclude)
	require.NoError(t, err)
	return request
}

func TestADrainNamesWhatMayNotLeaveAndNeverTriesToMoveIt(t *testing.T) {
	w := newWorld(t, 4)
	w.allowed, w.due = map[string]fleet.ClusterSet{"ns0": "east,north", "ns1": "west"}, map[string]time.Time{"ns2": time.Now()}

	plan, err := w.service.Plan(t.Context(), eastToWest(t))
	require.NoError(t, err)
	require.Len(t, plan.Moves, 2)
	require.Equal(t, "cluster_not_allowed: the policy of ns0 does not allow west, only east, north", reasons(plan.Stuck)["ns0"])
	require.Contains(t, reasons(plan.Stuck)["ns2"], "grace period")

	o := w.run(eastToWest(t))
	require.Equal(t, Failed, o.Phase, "the cluster is not empty")
	require.Equal(t, plan.Stuck, o.Stuck)
	require.Len(t, w.created, 2)
}

func TestADrainHeedsAPolicyThatIsSetWhileItRuns(t *testing.T) {
	w := newWorld(t, 3)
	request := eastToWest(t)
	request.Concurrency = 1
	o := w.start(request)
	w.pass()
	w.allowed = map[string]fleet.ClusterSet{"ns2": "east"}
	require.Contains(t, reasons(w.toEnd(o).Stuck), "ns2")
	require.Equal(t, east("e1"), w.homes["ns2"])
}

func TestARebalanceMovesOnlyWhatIsAllowedInItsClusterAndWillStay(t *testing.T) {
	w := newWorld(t, 4)
	w.allowed, w.due = map[string]fleet.ClusterSet{"ns0": "west", "ns1": "west", "ns3": "east"}, map[string]time.Time{"ns2": time.Now()}
	o := w.run(Request{Kind: Rebalance, Subject: east("")})
	require.Equal(t, Completed, o.Phase)
	require.Equal(t, 2, o.LeftBehindTotal)
	require.Contains(t, reasons(o.LeftBehind)["ns1"], "cluster_not_allowed")
	require.Len(t, w.created, 1)
	require.Equal(t, "ns3", w.created[0].Namespace)
}

func TestAReturnLeavesBehindWhatMayNoLongerBeInItsFormerCluster(t *testing.T) {
	w := newWorld(t, 2)
	w.run(eastToWest(t))
	w.allowed = map[string]fleet.ClusterSet{"ns0": "west"}
	o := w.run(returnTo(""))
	require.Equal(t, Completed, o.Phase)
	require.Contains(t, reasons(o.LeftBehind)["ns0"], "cluster_not_allowed")
	require.Equal(t, map[string]int{"e1": 1, "w1": 1}, w.spread())
}

func TestADrainLeavesWhatItExcludesAndCompletes(t *testing.T) {
	w := newWorld(t, 4)
	w.allowed = map[string]fleet.ClusterSet{"ns0": "east"}
	request := eastToWest(t, "ns1", "ns0", "ns1")
	request.Name = "most"
	o := w.run(request)
	require.Equal(t, Completed, o.Phase)
	require.Equal(t, []Stuck{{"ns0", "it is excluded"}, {"ns1", "it is excluded"}}, o.LeftBehind)
	require.Equal(t, map[string]int{"e1": 2, "w1": 2}, w.spread())

	delete(w.homes, "ns1")
	require.Equal(t, o.Tag, w.start(request).Tag, "the same request, after one has gone")
	request.Exclude = "ns0"
	_, err := w.service.Start(t.Context(), request)
	require.Equal(t, fault.Conflict, fault.KindOf(err), "another request of that name")
}

func TestAnExclusionThatMightNotBeHonouredStartsNothing(t *testing.T) {
	w := newWorld(t, 1)
	refused := func(request Request, want string) {
		_, err := w.service.Plan(t.Context(), request)
		require.ErrorContains(t, err, want)
		_, err = w.service.Start(t.Context(), request)
		require.ErrorContains(t, err, want)
		require.False(t, w.local.Cordoned())
	}
	refused(eastToWest(t, "ns0", "typo"), "exclude names typo")
	w.service.AllowExclusions(func(context.Context, string) error { return fault.Conflict.Errorf("a newer Drover") })
	refused(eastToWest(t, "ns0"), "a newer Drover")

	_, err := Request{}.Excluding([]string{"ns0,ns1"})
	require.ErrorContains(t, err, "not valid")
	var many []string
	for n := range maxExcluded + 1 {
		many = append(many, fmt.Sprint("ns", n))
	}
	_, err = Request{}.Excluding(many)
	require.ErrorContains(t, err, "the limit is 100")
}
