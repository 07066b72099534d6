package matrix_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

var (
	allFlag   = flag.Bool("all", false, "run every case of the matrix, and not a sample")
	seedFlag  = flag.Uint64("seed", 1, "which sample to run")
	casesFlag = flag.String("cases", "", "run only the cases whose names match this regular expression")
)

// chosen returns the groups and cases that the flags ask for.
func chosen(t *testing.T) (groups []group) {
	pattern, err := regexp.Compile(*casesFlag)
	require.NoError(t, err)
	from := matrix()
	if !*allFlag && *casesFlag == "" {
		from = sample(*seedFlag)
	}
	for _, g := range from {
		g.cases = slices.DeleteFunc(slices.Clone(g.cases), func(c testCase) bool { return !pattern.MatchString(c.String()) })
		if len(g.cases) > 0 {
			groups = append(groups, g)
		}
	}
	require.NotEmpty(t, groups, "no case matches")
	return groups
}

// run is the cases of one fleet, which go through each step together.
type run struct {
	t     *testing.T
	cases []testCase
	// twins is nil for a case that has failed.
	twins []*twins
}

// fill makes the twins of every case, and requires the right answers from both,
// so that no later comparison is one of two empty answers.
func (s *site) fill(t *testing.T, node *harness.Node) *run {
	r := &run{t: t, cases: s.group.cases, twins: make([]*twins, len(s.group.cases))}
	r.each("filled", func(t *testing.T, i int) {
		w, err := s.newTwins(t.Context(), fmt.Sprint("case", i), r.cases[i], node)
		require.NoError(t, err)
		v, err := w.compare(t.Context())
		require.NoError(t, err)
		require.Zero(t, v)
		r.twins[i] = w
	})
	return r
}

func (r *run) each(step string, do func(t *testing.T, i int)) {
	var running sync.WaitGroup
	for i, c := range r.cases {
		running.Go(func() {
			if !r.t.Run(fmt.Sprint(c, " ", step), func(t *testing.T) { do(t, i) }) {
				r.twins[i] = nil
			}
		})
	}
	running.Wait()
}

// step does something to every case, and then compares its twins.
func (r *run) step(name string, do func(context.Context, *twins) error) {
	r.each(name, func(t *testing.T, i int) {
		w := r.twins[i]
		if w == nil {
			t.Skip("an earlier step failed")
		}
		require.NoError(t, do(t.Context(), w))
		if w.recopied > 0 {
			t.Logf("%d copies failed verification and were made again", w.recopied)
			w.recopied = 0
		}
		v, err := w.compare(t.Context())
		require.NoError(t, err, w.tried.name)
		if len(v.losses) > 0 {
			t.Logf("the host lost results by itself:\n%s", strings.Join(v.losses, "\n"))
		}
		assert.Empty(t, strings.Join(v.faults, "\n"), w.tried.name)
	})
}

// restart kills every node, the control's too, and starts them again.
func (s *site) restart(t *testing.T, r *run) {
	for _, w := range r.twins {
		if w != nil {
			require.NoError(t, w.flushStore(t.Context()))
		}
	}
	var starting errgroup.Group
	for _, cluster := range s.Clusters {
		for _, node := range cluster.Nodes {
			require.NoError(t, node.Kill(t.Context()))
		}
		starting.Go(func() error { return cluster.Start(t.Context()) })
	}
	require.NoError(t, starting.Wait())
}

// moveTo moves the tried twin under writes. The move is held, so that some
// writes are sure to fall between the image and the commit.
func moveTo(node *harness.Node) func(context.Context, *twins) error {
	return func(ctx context.Context, w *twins) error {
		if err := errors.Join(w.writeSome(ctx), w.before(ctx)); err != nil {
			return err
		}
		origin := w.tried.node.Root()
		err := w.underWrites(ctx, func() error {
			move, err := origin.MoveAndWait(ctx, harness.MoveRequest{Namespace: w.tried.name, Destination: node.Place(), Hold: true})
			if err != nil {
				return err
			}
			if err := errors.Join(w.writeSome(ctx), w.midway(ctx), w.writeSome(ctx), origin.Cutover(ctx, move.Name)); err != nil {
				return err
			}
			if move, err = origin.WaitForPhase(ctx, move.Name, migration.Completed); err == nil && (move.Receipt.Changes == 0 || move.Receipt.Questions == 0) {
				err = fmt.Errorf("no write was replayed, or no search compared: %+v", move.Receipt)
			}
			w.recopied = move.Receipt.Mismatches
			return err
		})
		w.tried.node = node
		return errors.Join(err, node.Cluster.Settle(ctx))
	}
}

func TestEachCaseAnswersAsItsTwinAfterAMoveARestartAndAMoveBack(t *testing.T) {
	harness.Slow(t)
	// Two fleets keep two cores busy, and a node with dictionaries takes over a gigabyte.
	places := make(chan struct{}, 2)
	for _, g := range chosen(t) {
		t.Run(g.name, func(t *testing.T) {
			t.Parallel()
			places <- struct{}{}
			t.Cleanup(func() { <-places })
			t.Logf("%d cases, between nodes: %t, with %v", len(g.cases), g.betweenNodes, g.env)
			clusters := []harness.ClusterSpec{{Name: "east", Nodes: 1}, {Name: "west", Nodes: 1}}
			if g.betweenNodes {
				clusters = []harness.ClusterSpec{{Name: "east", Nodes: 2}}
			}
			s := startSite(t, g, clusters...)
			last := s.Clusters[len(s.Clusters)-1].Nodes
			home, away := s.Clusters[0].Nodes[0], last[len(last)-1]

			r := s.fill(t, home)
			r.step("moved", moveTo(away))
			s.restart(t, r)
			r.step("restarted", func(context.Context, *twins) error { return nil })
			r.step("moved back", moveTo(home))
			r.step("cloned", replaceByClone)
			r.step("restored", restoreOn(away))
		})
	}
}
