package features_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/features"
)

type reports map[string]features.Report

func (r reports) Get(node string) (features.Report, bool) {
	report, ok := r[node]
	return report, ok
}

func (r reports) Update(_ context.Context, node string, change func(*features.Report) error) (features.Report, error) {
	report := r[node]
	err := change(&report)
	r[node] = report
	return report, err
}

// state is how a node is now, and whether it has ever run this version.
type state struct{ released, down, reported, starting bool }

// checkers returns that of west/a, and that of a node in another cluster.
func checkers(t *testing.T, nodes map[string]state) (own, other *features.Checker) {
	journal := reports{}
	var at func(fleet.Place) *features.Checker
	at = func(self fleet.Place) *features.Checker {
		return &features.Checker{
			Self: self, Reports: journal,
			Members: func() []string {
				if nodes[self.Node].starting {
					return nil
				}
				return []string{"a", "b", "c"}
			},
			Listeners: func(context.Context, string) []string { return []string{"a", "b"} },
			Ask: func(ctx context.Context, node fleet.Place) (features.Answer, error) {
				switch s := nodes[node.Node]; {
				case s.down:
					return features.Answer{}, fault.Unavailable.Errorf("no answer")
				case s.released:
					return features.Answer{}, errors.ErrUnsupported
				}
				return at(node).Answer(ctx)
			},
		}
	}
	for name, s := range nodes {
		if s.reported {
			require.NoError(t, at(fleet.Place{Cluster: "west", Node: name}).Publish(t.Context()))
		}
	}
	return at(fleet.Place{Cluster: "west", Node: "a"}), at(fleet.Place{Cluster: "east", Node: "e"})
}

func TestAFeatureNeedsEveryMember(t *testing.T) {
	up := state{reported: true}
	for name, c := range map[string]struct {
		b, c    state
		kind    fault.Kind
		refusal string
		has     bool
	}{
		"all upgraded":                 {b: up, c: up, has: true},
		"one has not reported yet":     {b: up, c: state{}},
		"an upgraded one is down":      {b: up, c: state{reported: true, down: true}, has: true},
		"two are released":             {b: state{released: true}, c: state{released: true}, kind: fault.Conflict, refusal: "newer Drover on west/b, west/c:"},
		"one was put back":             {b: up, c: state{released: true, reported: true}, kind: fault.Conflict, refusal: "newer Drover on west/c:", has: true},
		"one is down and has not said": {b: up, c: state{down: true}, kind: fault.Unavailable, refusal: "no word from west/c:"},
	} {
		inBubble(t, name, func(t *testing.T) {
			own, other := checkers(t, map[string]state{"a": up, "b": c.b, "c": c.c})
			assert.Equal(t, c.has, own.Has(features.DrainReturn))
			for _, err := range []error{own.Require(t.Context(), features.DrainReturn, ""), other.Require(t.Context(), features.DrainReturn, "west")} {
				if c.refusal == "" {
					assert.NoError(t, err)
					continue
				}
				assert.ErrorContains(t, err, c.refusal)
				assert.Equal(t, c.kind, fault.KindOf(err))
			}
		})
	}
}

func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// lateReports lacks that of c until a time.
type lateReports struct {
	features.Reports
	until time.Time
}

func (r lateReports) Get(node string) (features.Report, bool) {
	if node == "c" && time.Now().Before(r.until) {
		return features.Report{}, false
	}
	return r.Reports.Get(node)
}

func TestRequireWaitsForTheReportOfANodeThatHasJustStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		up := state{reported: true}
		own, _ := checkers(t, map[string]state{"a": up, "b": up, "c": up})
		own.Reports = lateReports{own.Reports, time.Now().Add(time.Second)}
		hurried, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		require.ErrorIs(t, own.Require(hurried, features.Snapshots, ""), context.DeadlineExceeded)
		require.False(t, own.Has(features.Snapshots))
		require.NoError(t, own.Require(t.Context(), features.Snapshots, ""))
		assert.True(t, own.Has(features.Snapshots))
	})
}

func TestAClusterThatCannotNameItsMembersHasNoFeature(t *testing.T) {
	_, other := checkers(t, map[string]state{"a": {released: true}, "b": {released: true}})
	assert.ErrorContains(t, other.Require(t.Context(), features.DrainReturn, "west"), "newer Drover on west/a, west/b:")

	own, other := checkers(t, map[string]state{"a": {starting: true}, "b": {starting: true}})
	assert.False(t, own.Has(features.DrainReturn))
	assert.ErrorContains(t, own.Require(t.Context(), features.DrainReturn, ""), "does not say what nodes it has")
	assert.ErrorContains(t, other.Require(t.Context(), features.DrainReturn, "west"), "does not say what nodes it has")
}

func TestTheManualListsEveryFeature(t *testing.T) {
	manual, err := os.ReadFile("../../docs/formats.md")
	require.NoError(t, err)
	for _, feature := range features.All() {
		assert.Contains(t, string(manual), "| `"+string(feature)+"` |")
	}
}
