package routing_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/locator"
	"github.com/droverdb/drover/usecases/routing"
)

func TestWhichCallsCountAsUse(t *testing.T) {
	naming := func(rule gate.Rule) gate.Request { return gate.Request{Namespaces: []string{"acme"}, Rule: rule} }
	left := world{record: custody.Record{Pointers: []custody.Claim{claim("x", 1, "west")}}}
	for name, c := range map[string]struct {
		world            world
		call             routing.Call
		used, oldAddress int
	}{
		"a key":                     {world{present: true}, routing.Call{Caller: locator.Subject{Key: "k"}}, 1, 0},
		"a token":                   {world{present: true}, routing.Call{Caller: locator.Subject{Namespace: "acme"}}, 1, 0},
		"an operator, on data":      {world{present: true}, routing.Call{Request: naming(gate.Ordinary)}, 1, 0},
		"the same, naming east":     {world{present: true}, routing.Call{Request: naming(gate.Ordinary), Cluster: "east"}, 1, 0},
		"an operator who looks":     {world{present: true}, routing.Call{Request: naming(gate.Inquiry)}, 0, 0},
		"an operator who suspends":  {world{present: true}, routing.Call{Request: naming(gate.Lifecycle), Cluster: "east"}, 0, 0},
		"a backup":                  {world{present: true}, routing.Call{Request: naming(gate.Partial)}, 0, 0},
		"an unknown key":            {world{}, routing.Call{Caller: locator.Subject{Key: "k"}}, 0, 0},
		"a client that is too late": {left, routing.Call{Caller: locator.Subject{Namespace: "acme"}}, 0, 1},
		"a proxy that is too late":  {left, routing.Call{Caller: locator.Subject{Namespace: "acme"}, Request: gate.Request{Claims: gate.Claims{}}}, 0, 0},
	} {
		w, used := &c.world, 0
		node := routing.NewNode(routing.NodePorts{
			Cluster: "east", Gate: gate.New(w, w, gate.Limits{}, w), Registry: w, Keys: w, Locator: w, OldAddressUsed: func(string) { w.oldAddress++ },
			Used: func(namespace string, _ time.Time) {
				assert.Equal(t, "acme", namespace, name)
				used++
			},
		})
		decision, err := node.Route(t.Context(), c.call)
		require.NoError(t, err, name)
		assert.Equal(t, [2]int{c.used, c.oldAddress}, [2]int{used, w.oldAddress}, name)
		if c.call.Rule == gate.Ordinary {
			node.Continue(c.call, decision)
			assert.Equal(t, [2]int{2 * c.used, 2 * c.oldAddress}, [2]int{used, w.oldAddress}, "%s, in a stream", name)
		}
	}
}
