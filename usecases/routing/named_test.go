package routing_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/locator"
	"github.com/droverdb/drover/usecases/routing"
)

// north is a fleet in which only that cluster answers, and a nil answer is none.
type north struct{ answer *locator.Answer }

func (north) Clusters() []string { return []string{"east", "north"} }

func (n north) Ask(_ context.Context, cluster string, _ locator.Question) (locator.Answer, error) {
	if cluster != "north" || n.answer == nil {
		return locator.Answer{}, errors.New("unreachable")
	}
	return *n.answer, nil
}

func TestANamedClusterGetsNoCallThatItWouldPassOn(t *testing.T) {
	east, here := claim("x", 1, "east"), claim("x", 2, "north")
	pointers := []custody.Claim{east}
	for name, c := range map[string]struct {
		answer *locator.Answer
		rule   gate.Rule
		claims gate.Claims
		want   string
	}{
		"it has the namespace":               {answer: &locator.Answer{Resident: &here, Pointers: pointers}, want: "forward to north"},
		"it never had it":                    {answer: &locator.Answer{}, want: "forward to north"},
		"it would follow its pointer":        {answer: &locator.Answer{Pointers: pointers}, want: "not_found"},
		"it has a copy":                      {answer: &locator.Answer{Resident: &east}, want: "conflict"},
		"it would create the namespace":      {answer: &locator.Answer{Pointers: pointers}, rule: gate.Creating, want: "forward to north"},
		"it heeds the name":                  {answer: &locator.Answer{Pointers: pointers, HeedsCluster: true}, want: "forward to north"},
		"another of its nodes has passed on": {answer: &locator.Answer{Pointers: pointers, HeedsCluster: true}, claims: gate.Claims{"acme": east}, want: "not_found"},
		"it is silent":                       {want: "unavailable"},
	} {
		l := locator.New(north{c.answer}, time.Now)
		call := routing.Call{Cluster: "north", Request: gate.Request{Namespaces: []string{"acme"}, Rule: c.rule, Claims: c.claims}}
		assert.Equal(t, c.want, describe(routing.NewProxy(l, "east").Route(t.Context(), call)), name)
		assert.Equal(t, c.want, describe(routing.NewNode(routing.NodePorts{Cluster: "east", Locator: l}).Route(t.Context(), call)), name)
	}
}
