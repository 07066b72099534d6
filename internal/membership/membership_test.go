package membership

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/snapshot"
)

var (
	going     = fleet.Place{Cluster: "east", Node: "c"}
	other     = fleet.Place{Cluster: "east", Node: "b"}
	errSilent = fault.Unavailable.Errorf("connection refused")
)

// east has the voters a, b and c. a leads, and c is drained and empty.
type east struct {
	leader          string
	members, voters []string
	undrained       bool
	namespaces      []survey.Namespace
	collections     []string
	records         []custody.Record
	deletions       []deletion.Status
	snapshots       []snapshot.Snapshot
	restores        []snapshot.Restore
	local           []snapshot.Entry
	// failing has the error of each member that does not answer, and of the steps list, leave and remove.
	failing map[string]error
	cutOff  string
	steps   []string
}

func newEast() *east {
	return &east{leader: "a", members: []string{"a", "b", "c"}, voters: []string{"a", "b", "c"}, failing: map[string]error{}}
}

func (e *east) Lead(ctx context.Context) (context.Context, error) { return ctx, nil }
func (e *east) Barrier(context.Context) error                     { return nil }
func (e *east) Nodes() []string                                   { return e.members }
func (e *east) Voters() []string                                  { return e.voters }
func (e *east) Namespaces() []survey.Namespace                    { return e.namespaces }
func (e *east) CollectionsOn(string) []string                     { return e.collections }

func (e *east) HandOver(to string) error {
	e.leader, e.steps = to, append(e.steps, "hand over to "+to)
	return nil
}

func (e *east) RemoveMember(_ context.Context, node string) error {
	if e.failing["remove"] == nil {
		e.members, e.steps = without(e.members, node), append(e.steps, e.leader+" removes "+node)
	}
	return e.failing["remove"]
}

func (e *east) member(name string) *Member {
	return &Member{
		Following:     func() bool { return name != e.cutOff },
		Local:         func(context.Context) ([]snapshot.Entry, error) { return e.local, e.failing["list"] },
		CloseListener: func() { e.steps = append(e.steps, name+" closes its listener") },
		CloseGate: func(context.Context) error {
			e.steps = append(e.steps, name+" closes its gate")
			return e.failing["leave"]
		},
	}
}

func (e *east) askLeader(ctx context.Context, _ fleet.Place, request Request) (Removal, error) {
	if err := e.failing[e.leader]; err != nil {
		return Removal{}, err
	}
	return (&Leader{
		Self: fleet.Place{Cluster: "east", Node: e.leader}, Raft: e, Catalog: e,
		Drained:   func(node string) bool { return node == going.Node && !e.undrained },
		Records:   func() []custody.Record { return e.records },
		Deletions: func(context.Context) ([]deletion.Status, error) { return e.deletions, nil },
		Snapshots: func() []snapshot.Snapshot { return e.snapshots },
		Restores:  func() []snapshot.Restore { return e.restores },
		AskMember: func(ctx context.Context, node fleet.Place) (State, error) {
			if err := e.failing[node.Node]; err != nil {
				return State{}, err
			}
			return e.member(node.Node).State(ctx)
		},
		TellToLeave: func(ctx context.Context, node fleet.Place) error { return e.member(node.Node).Leave(ctx) },
	}).Remove(ctx, request)
}

func (e *east) remove(t *testing.T, request Request, beside ...survey.Cluster) (removal Removal, err error) {
	service := &Service{Clusters: func() []string { return []string{"east"} }, AskLeader: e.askLeader, Survey: func(context.Context) []survey.Cluster {
		return append(beside, survey.Cluster{Name: "east", Nodes: []survey.Node{{Name: "a"}, {Name: "b"}, {Name: "c"}}})
	}}
	synctest.Test(t, func(t *testing.T) { removal, err = service.Remove(t.Context(), request) })
	return removal, err
}

func moving(m migration.Migration) []custody.Record {
	m.Name, m.Phase = "mv", migration.Migrating
	return []custody.Record{{Migration: &m}}
}

type obstacle struct {
	code, names string
	// givenUp says that it does not stop the removal of a node that is declared down.
	givenUp bool
	arrange func(*east)
}

func obstacles() []obstacle {
	acme := func(state string) []survey.Namespace {
		return []survey.Namespace{{Name: "acme", Home: "c", State: state}}
	}
	return []obstacle{
		{"not_drained", "drover drain east/c", false, func(e *east) { e.undrained = true }},
		{"namespace_home", "acme", false, func(e *east) { e.namespaces, e.collections = acme("active"), []string{"acme:Doc"} }},
		{"grace_period", "acme", false, func(e *east) {
			e.namespaces, e.deletions = acme("suspended"), []deletion.Status{{Namespace: "acme", Step: deletion.Grace}}
		}},
		{"deletion_running", "acme", false, func(e *east) { e.namespaces = acme("deleting") }},
		{"shards", "globex:Doc", false, func(e *east) { e.collections = []string{"globex:Doc"} }},
		{"move_running", "mv", false, func(e *east) { e.records = moving(migration.Migration{Origin: going}) }},
		{"move_running", "mv", false, func(e *east) { e.records = moving(migration.Migration{Destination: going}) }},
		{"move_running", "mv", false, func(e *east) {
			e.records = moving(migration.Migration{Origin: other, Handover: migration.Handover{Sources: []string{"b", "c"}}})
		}},
		{"move_running", "in", false, func(e *east) {
			e.records = []custody.Record{{Incoming: &custody.Incoming{Migration: migration.Migration{Name: "in", Destination: going}}}}
		}},
		{"snapshot_running", "restore back", false, func(e *east) { e.restores = []snapshot.Restore{{Name: "back", Destination: going}} }},
		{"snapshot_running", "snapshot up", true, func(e *east) { e.snapshots = []snapshot.Snapshot{{Info: snapshot.Info{Name: "up", Origin: going}}} }},
		{"local_snapshots", "nightly", true, func(e *east) { e.local = []snapshot.Entry{{Info: snapshot.Info{Name: "nightly"}}} }},
		{"kept_copies", "kept-1", true, func(e *east) { e.local = []snapshot.Entry{{Info: snapshot.Info{Name: "kept-1", KeptBy: "uid"}}} }},
		{"snapshots_unknown", "I/O error", true, func(e *east) { e.failing["list"] = errors.New("I/O error") }},
		{"sweep_owed", "gone", true, func(e *east) { e.deletions = []deletion.Status{{Namespace: "gone", Owing: []string{"c"}}} }},
		{"node_unreachable", "connection refused", true, func(e *east) { e.failing["c"] = errSilent }},
		{"node_too_old", "older Drover", true, func(e *east) { e.failing["c"] = errors.ErrUnsupported }},
		{"quorum", "remove b", false, func(e *east) { e.failing["b"] = errSilent }},
		{"quorum", "remove b", false, func(e *east) { e.cutOff = "b" }},
		{"last_voter", "only node", false, func(e *east) { e.voters = []string{"c"} }},
	}
}

func TestEachObstacleIsNamedAndNothingIsDone(t *testing.T) {
	for _, o := range obstacles() {
		t.Run(o.code, func(t *testing.T) {
			e := newEast()
			o.arrange(e)
			// Down changes nothing for a node that answers.
			_, err := e.remove(t, Request{Node: going, Down: o.code != "node_unreachable"})
			blockers, _ := errors.AsType[migration.Blockers](err)
			require.Len(t, blockers, 1, "%v", err)
			assert.Equal(t, o.code, blockers[0].Code)
			assert.Contains(t, blockers[0].String(), o.names)
			assert.Empty(t, e.steps)

			e.failing["c"] = errSilent
			removal, err := e.remove(t, Request{Node: going, Down: true})
			assert.Equal(t, o.givenUp, err == nil && removal.Removed, "%v", err)
			assert.Equal(t, o.givenUp, slices.Equal(e.steps, []string{"a removes c"}), e.steps)
		})
	}
}

func TestTheManualHasEveryBlocker(t *testing.T) {
	codesIn := func(file, pattern string) (codes []string) {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(content), -1) {
			codes = append(codes, match[1])
		}
		return codes
	}
	codes := codesIn("findings.go", `block(?:For)?\("(\w+)"`)
	require.Contains(t, codes, "quorum")
	assert.Subset(t, codesIn("../../docs/drain.md", "(?m)^\\| `(\\w+)` \\|"), codes)
	for _, code := range codes {
		assert.True(t, slices.ContainsFunc(obstacles(), func(o obstacle) bool { return o.code == code }), "%s has no test", code)
	}
}

func TestANodeStopsServingBeforeRaftDropsIt(t *testing.T) {
	e := newEast()
	e.namespaces, e.records = []survey.Namespace{{Name: "acme", Home: "b"}}, moving(migration.Migration{Origin: other, Destination: fleet.Place{Cluster: "west", Node: "c"}})
	plan, err := e.remove(t, Request{Node: fleet.Place{Node: "c"}, DryRun: true})
	require.NoError(t, err)
	assert.Equal(t, Removal{Node: going, Members: []string{"a", "b"}, Warnings: []string{"east will stop if one more of its voters fails (they are a, b)"}}, plan)
	require.Empty(t, e.steps)

	for range 2 {
		removal, err := e.remove(t, Request{Node: going})
		require.NoError(t, err)
		assert.True(t, removal.Removed)
		assert.Equal(t, []string{"c closes its listener", "c closes its gate", "a removes c"}, e.steps)
	}
}

func TestALeaderHandsOverToAVoterThatAnswers(t *testing.T) {
	e := newEast()
	e.members = []string{"a", "b", "c", "d", "e"}
	e.leader, e.voters, e.failing["a"] = "c", e.members, errSilent
	removal, err := e.remove(t, Request{Node: going})
	require.NoError(t, err)
	assert.True(t, removal.Removed)
	assert.Equal(t, []string{"hand over to b", "c closes its listener", "c closes its gate", "b removes c"}, e.steps)
}

func TestARemovalThatFailsHalfwaySaysHowToGoOn(t *testing.T) {
	for _, step := range []string{"leave", "remove"} {
		e := newEast()
		e.failing[step] = errSilent
		_, err := e.remove(t, Request{Node: going})
		assert.ErrorContains(t, err, "`drover remove-node east/c --down`")
		assert.Equal(t, []string{"c closes its listener", "c closes its gate"}, e.steps)
	}
}

func TestRequestsThatReachNoNode(t *testing.T) {
	twin := survey.Cluster{Name: "west", Nodes: []survey.Node{{Name: "c"}}}
	for says, c := range map[string]struct {
		node   fleet.Place
		beside survey.Cluster
		leader error
		kind   fault.Kind
	}{
		"node is required":          {node: fleet.Place{Cluster: "east"}, kind: fault.Invalid},
		"is not valid":              {node: fleet.Place{Node: "c\n"}, kind: fault.Invalid},
		"there is no cluster":       {node: fleet.Place{Cluster: "north", Node: "c"}, kind: fault.Invalid},
		"no cluster has a member x": {node: fleet.Place{Node: "x"}, kind: fault.NotFound},
		"east has no member x":      {node: fleet.Place{Cluster: "east", Node: "x"}, kind: fault.NotFound},
		"each have a node c":        {node: fleet.Place{Node: "c"}, beside: twin, kind: fault.Invalid},
		"west did not answer":       {node: fleet.Place{Node: "c"}, beside: survey.Cluster{Name: "west", Error: "down"}, kind: fault.Unavailable},
		"a majority of its voters":  {node: going, leader: errSilent, kind: fault.Unavailable},
		"runs an older Drover":      {node: going, leader: fault.Unavailable.Errorf("%w", errors.ErrUnsupported), kind: fault.Conflict},
	} {
		e := newEast()
		e.failing["a"] = c.leader
		_, err := e.remove(t, Request{Node: c.node}, c.beside)
		assert.ErrorContains(t, err, says)
		assert.Equal(t, c.kind, fault.KindOf(err), says)
		assert.Empty(t, e.steps)
	}
}
