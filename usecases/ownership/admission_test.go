package ownership_test

import (
	"cmp"
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/usecases/ownership"
)

const sweepWait = 5 * time.Second

// facts are what a node knows. With drained, e1 is; with owed, e3 has a sweep to do.
type facts struct {
	record                                   custody.Record
	present, deleting, owed, drained, cutOff bool
}

type fakeNode struct {
	facts
	swept   atomic.Bool
	changed event.Signal
}

func (n *fakeNode) Lookup(string) (present, deleting bool) { return n.present, n.deleting }
func (n *fakeNode) Changed() <-chan struct{}               { return n.changed.Next() }
func (n *fakeNode) Cordoned() bool                         { return n.drained }

func (n *fakeNode) CatchUp(context.Context) error {
	if n.cutOff {
		return fault.Unavailable.Errorf("no leader")
	}
	return nil
}

func (n *fakeNode) Owing(string) []string {
	if n.owed && !n.swept.Load() {
		return []string{"e3"}
	}
	return nil
}

func (*fakeNode) Home(wanted string, candidates []string) (string, error) {
	if wanted == "e1" {
		return "", fault.Invalid.Errorf("e1 is drained")
	}
	return cmp.Or(wanted, candidates[1]), nil
}

func (n *fakeNode) admit(ctx context.Context, request ownership.Request) (ownership.Request, error) {
	registry := ownership.NewRegistry()
	n.record.Namespace = "acme"
	registry.Set(n.record)
	admission := ownership.Admission{
		Cluster: "east", Registry: registry, Deletions: n, SweepWait: sweepWait,
		Drains: n, Candidates: func() []string { return []string{"e1", "e2", "e3"} },
	}
	return admission.Admit(ctx, request)
}

func asking(action ownership.Action, home string) ownership.Request {
	return ownership.Request{Action: action, Namespace: "acme", Home: home}
}

func leaving(phase migration.Phase) custody.Record {
	west := fleet.Place{Cluster: "west"}
	return custody.Record{
		Migration: &migration.Migration{Incarnation: "x", Epoch: 1, Phase: phase, Origin: fleet.Place{Cluster: "east"}, Destination: west},
		Pointers:  []custody.Claim{{Incarnation: "x", Epoch: 1, Owner: west}},
	}
}

func TestWhatIsAdmittedAndWithWhichHome(t *testing.T) {
	for name, c := range map[string]struct {
		facts
		request ownership.Request
		home    string
	}{
		"the host chooses while nothing is drained": {facts{}, asking(ownership.Create, ""), ""},
		"a home is chosen beside a drained node":    {facts{drained: true}, asking(ownership.Create, ""), "e2"},
		"a home that is not drained is kept":        {facts{drained: true}, asking(ownership.Create, "e3"), "e3"},
		"a change of home never gets one chosen":    {facts{drained: true}, asking(ownership.ChangeHome, ""), ""},
		"a name in use is left to the host":         {facts{present: true, owed: true}, asking(ownership.Create, ""), ""},
		"a bad name is left to the host":            {facts{drained: true}, ownership.Request{Action: ownership.Create, Namespace: "A*", Home: "e1"}, "e1"},
		"a delete is repeated, with no leader":      {facts{present: true, deleting: true, drained: true, cutOff: true}, asking(ownership.Delete, ""), ""},
		"a namespace is deleted while it is copied": {facts{record: leaving(migration.Migrating)}, asking(ownership.Delete, ""), ""},
		"a name that no move has claimed yet":       {facts{record: custody.Record{Incoming: &custody.Incoming{}}}, asking(ownership.Delete, ""), ""},
	} {
		t.Run(name, func(t *testing.T) {
			admitted, err := (&fakeNode{facts: c.facts}).admit(t.Context(), c.request)
			require.NoError(t, err)
			c.request.Home = c.home
			assert.Equal(t, c.request, admitted)
		})
	}
}

func TestWhatIsRefusedAndWhy(t *testing.T) {
	for name, c := range map[string]struct {
		facts
		request ownership.Request
		kind    fault.Kind
		text    string
	}{
		"a drained home, before all else": {facts{drained: true, cutOff: true, owed: true}, asking(ownership.Create, "e1"), fault.Invalid, "e1 is drained"},
		"a change to a drained home":      {facts{drained: true}, asking(ownership.ChangeHome, "e1"), fault.Invalid, "e1 is drained"},
		"a create with no leader":         {facts{cutOff: true}, asking(ownership.Create, ""), fault.Unavailable, "no leader"},
		"a name that is being deleted":    {facts{present: true, deleting: true}, asking(ownership.Create, ""), fault.Conflict, "is being deleted"},
		"a name with files left":          {facts{owed: true}, asking(ownership.Create, ""), fault.Conflict, "swept from e3"},
		"deleting an incoming copy":       {facts{record: custody.Record{Incoming: &custody.Incoming{Claimed: true}}}, asking(ownership.Delete, ""), fault.Conflict, "east does not serve"},
		"deleting a superseded copy":      {facts{record: leaving(migration.OriginCleanup)}, asking(ownership.Delete, ""), fault.Conflict, "east does not serve"},
		"a request with no action":        {facts{}, asking(0, ""), fault.Invalid, "no action"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, err := (&fakeNode{facts: c.facts}).admit(t.Context(), c.request)
				require.ErrorContains(t, err, c.text)
				assert.Equal(t, c.kind, fault.KindOf(err))
			})
		})
	}
}

func TestACreateWaitsForTheLastSweepOrForItsCallerToLeave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node, start := &fakeNode{facts: facts{owed: true}}, time.Now()
		time.AfterFunc(2*time.Second, func() {
			node.swept.Store(true)
			node.changed.Fire()
		})
		brief, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := node.admit(brief, asking(ownership.Create, ""))
		assert.Equal(t, fault.Unavailable, fault.KindOf(err))

		_, err = node.admit(t.Context(), asking(ownership.Create, ""))
		require.NoError(t, err)
		assert.Equal(t, 2*time.Second, time.Since(start))
	})
}
