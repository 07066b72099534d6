package routing_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/locator"
	"github.com/droverdb/drover/usecases/routing"
)

// world is a node of east with at most the namespace acme and the key k, and a locator.
type world struct {
	record custody.Record
	// present says that the host has both. With behind, it will after a catch-up.
	present, behind bool

	located    map[locator.Subject]custody.Claim
	unheard    bool
	lookups    int
	forgotten  []locator.Subject
	oldAddress int
}

func (w *world) Get(string) custody.Record { return w.record }
func (w *world) Records() []custody.Record { return []custody.Record{w.record} }
func (*world) Changed() <-chan struct{}    { return nil }
func (*world) Trusted(string) bool         { return true }
func (*world) HoldBegan()                  {}
func (*world) HoldEnded(time.Duration)     {}
func (*world) Refused(gate.Bound)          {}

func (w *world) Home(string) (string, bool)           { return "", w.present }
func (w *world) NamespaceOfKey(string) (string, bool) { return "acme", w.present }
func (w *world) Forget(subject locator.Subject)       { w.forgotten = append(w.forgotten, subject) }

func (*world) Newest(_ string, claim custody.Claim) custody.Claim { return claim }

func (w *world) Follow(_ context.Context, namespace string, _ custody.Claim) custody.Claim {
	return w.located[locator.Subject{Namespace: namespace}]
}

func (w *world) Locate(_ context.Context, subject locator.Subject) (locator.Location, error) {
	w.lookups++
	switch claim, found := w.located[subject]; {
	case found && subject.Key != "":
		return locator.Location{Namespace: "acme", Claim: claim}, nil
	case found:
		return locator.Location{Namespace: subject.Namespace, Claim: claim}, nil
	case w.unheard:
		return locator.Location{}, fault.Unavailable.Errorf("unheard")
	}
	return locator.Location{}, fault.NotFound.Errorf("unknown")
}

func (w *world) node() *routing.Node {
	return routing.NewNode(routing.NodePorts{
		Cluster: "east", Gate: gate.New(w, w, gate.Limits{}, w), Registry: w, Keys: w, Locator: w,
		CatchUp:        func(context.Context) error { w.present = w.present || w.behind; return nil },
		OldAddressUsed: func(string) { w.oldAddress++ },
	})
}

func claim(incarnation string, epoch uint64, owner string) custody.Claim {
	return custody.Claim{Incarnation: incarnation, Epoch: epoch, Owner: fleet.Place{Cluster: owner}}
}

func describe(decision gate.Decision, err error) string {
	if err != nil {
		return string(fault.KindOf(err))
	}
	return []string{"serve", "forward to ", "reject", "absent"}[decision.Action] + decision.To.Cluster
}

func TestWhatANodeDoesWithAKey(t *testing.T) {
	key := locator.Subject{Key: "k"}
	at := func(c custody.Claim) map[locator.Subject]custody.Claim {
		return map[locator.Subject]custody.Claim{key: c}
	}
	left := custody.Record{Pointers: []custody.Claim{claim("old", 1, "north"), claim("x", 1, "west")}}
	owned := custody.Record{Tenure: &custody.Tenure{Incarnation: "x", Epoch: 2}}
	arriving := custody.Record{Incoming: &custody.Incoming{Claimed: true, Migration: migration.Migration{Incarnation: "x", Epoch: 1}}}
	for name, c := range map[string]struct {
		world   world
		claims  gate.Claims
		want    string
		lookups int
	}{
		"its own":                               {world{present: true}, nil, "serve", 0},
		"of a copy that is arriving":            {world{present: true, record: arriving}, nil, "reject", 0},
		"unknown, and nothing has left":         {world{located: at(claim("x", 1, "west"))}, nil, "reject", 0},
		"unknown to all":                        {world{record: left}, nil, "reject", 1},
		"unknown, with a cluster unheard":       {world{record: left, unheard: true}, nil, "unavailable", 1},
		"of a namespace that has left":          {world{record: left, located: at(claim("x", 1, "west"))}, nil, "forward to west", 1},
		"of one that has moved on":              {world{record: left, located: at(claim("x", 2, "south"))}, nil, "forward to south", 1},
		"of an earlier holder":                  {world{record: left, located: at(claim("old", 1, "north"))}, nil, "forward to north", 1},
		"of another namespace of the same name": {world{record: left, located: at(claim("y", 1, "west"))}, nil, "reject", 1},
		"that another node here knows":          {world{record: left, behind: true, located: at(claim("", 0, "east"))}, nil, "serve", 1},
		"that a proxy could not find":           {world{record: left}, gate.Claims{}, "reject", 0},
		"that a proxy has just found":           {world{behind: true}, gate.Claims{"acme": {}}, "serve", 0},
		"claimed, and just made":                {world{record: owned, behind: true}, gate.Claims{"acme": claim("x", 2, "")}, "serve", 0},
		"claimed, and deleted":                  {world{record: owned}, gate.Claims{"acme": claim("x", 2, "")}, "reject", 0},
		"claimed, and moved on":                 {world{record: custody.Record{Pointers: []custody.Claim{claim("x", 3, "west")}}}, gate.Claims{"acme": claim("x", 2, "")}, "forward to west", 0},
	} {
		t.Run(name, func(t *testing.T) {
			decision, err := c.world.node().Route(t.Context(), routing.Call{Caller: key, Request: gate.Request{Claims: c.claims}})
			assert.Equal(t, c.want, describe(decision, err))
			assert.Equal(t, c.lookups, c.world.lookups)
			assert.Equal(t, c.want == "serve", decision.Ticket != nil)
			assert.Equal(t, decision.Action == gate.Forward && c.claims == nil, c.world.oldAddress == 1)
		})
	}
}

func TestSweepingCallLeavesOutWhatIsArriving(t *testing.T) {
	w := world{present: true, record: custody.Record{Namespace: "acme", Incoming: &custody.Incoming{Claimed: true}}}
	decision, err := w.node().Route(t.Context(), routing.Call{Sweeping: true, Request: gate.Request{Rule: gate.Partial}})
	require.Equal(t, "serve", describe(decision, err))
	assert.Equal(t, []string{"acme"}, decision.Missing)
	assert.Equal(t, "conflict", describe(w.node().Route(t.Context(), routing.Call{Sweeping: true, Request: gate.Request{Rule: gate.Creating}})))
}

func TestNodeReroutesOnlyToAnotherCluster(t *testing.T) {
	failed := gate.Decision{To: fleet.Place{Cluster: "west"}, Claims: gate.Claims{"acme": claim("x", 1, "west")}}
	for owner, want := range map[string]bool{"west": false, "north": true} {
		w := world{located: map[locator.Subject]custody.Claim{{Namespace: "acme"}: claim("x", 2, owner)}}
		decision, ok := w.node().Reroute(t.Context(), routing.Call{}, failed)
		assert.Equal(t, want, ok)
		assert.Equal(t, owner, decision.To.Cluster)
	}
}

func TestWhereAProxySendsAnAdministrator(t *testing.T) {
	w := &world{located: map[locator.Subject]custody.Claim{
		{Namespace: "a"}: claim("a", 1, "west"), {Namespace: "b"}: claim("", 0, "west"), {Namespace: "c"}: claim("", 0, "north"),
	}}
	route := func(rule gate.Rule, names ...string) string {
		return describe(routing.NewProxy(w, "east").Route(t.Context(), routing.Call{Request: gate.Request{Namespaces: names, Rule: rule}}))
	}
	assert.Equal(t, "forward to east", route(gate.Ordinary))
	assert.Equal(t, "forward to east", route(gate.Ordinary, "new"))
	assert.Equal(t, "forward to west", route(gate.Ordinary, "a", "b", "new"))
	assert.Equal(t, "conflict", route(gate.Ordinary, "a", "c"))
	var many []string
	for i := range 65 {
		many = append(many, fmt.Sprint("n", i))
	}
	assert.Equal(t, "conflict", route(gate.Ordinary, many...))
	require.Empty(t, w.forgotten)
	assert.Equal(t, "forward to west", route(gate.Creating, "a"))
	assert.Equal(t, []locator.Subject{{Namespace: "a"}}, w.forgotten, "a creation does not trust the cache")
	w.unheard = true
	assert.Equal(t, "unavailable", route(gate.Creating, "new"))
}

func TestCallThatNamesAClusterGoesThereAndNoFurther(t *testing.T) {
	west := claim("x", 1, "west")
	leaving := migration.Migration{Incarnation: "x", Epoch: 1, Phase: migration.OriginCleanup, Origin: fleet.Place{Cluster: "east"}, Destination: west.Owner}
	for _, w := range []*world{
		{record: custody.Record{Pointers: []custody.Claim{west}}},
		{record: custody.Record{Pointers: []custody.Claim{west}, Migration: &leaving}, present: true},
		{record: custody.Record{Incoming: &custody.Incoming{Claimed: true, Migration: leaving}}, present: true},
	} {
		w.unheard = true
		for rule := gate.Ordinary; rule <= gate.Partial; rule++ {
			call := routing.Call{Cluster: "east", Request: gate.Request{Namespaces: []string{"acme"}, Rule: rule, Claims: gate.Claims{"acme": claim("x", 0, "")}}}
			assert.NotContains(t, describe(w.node().Route(t.Context(), call)), "forward", "rule %d", rule)
			call.Cluster = "north"
			for _, router := range []interface {
				Route(context.Context, routing.Call) (gate.Decision, error)
				Reroute(context.Context, routing.Call, gate.Decision) (gate.Decision, bool)
			}{w.node(), routing.NewProxy(w, "east")} {
				decision, err := router.Route(t.Context(), call)
				assert.Equal(t, "forward to north", describe(decision, err))
				_, rerouted := router.Reroute(t.Context(), call, decision)
				assert.False(t, rerouted)
			}
		}
	}
}
