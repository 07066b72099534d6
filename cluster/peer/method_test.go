package peer

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

var probeCall = Method[note, note]{Name: "probe"}

func TestAHandlerKnowsWhoCalled(t *testing.T) {
	n := newNode("e1")
	probeCall.Handle(n.Server, func(ctx context.Context, in note) (note, error) {
		return note{Text: in.Text + " from " + Caller(ctx).String()}, nil
	})
	n.start(t)
	for _, self := range []fleet.Place{{}, {Cluster: "west", Node: "w2"}} {
		c := newTestClient(t, []Address{n.address}, func(c *Config) { c.Self = self })
		answer, err := probeCall.Call(t.Context(), c, Node(place("e1")), note{Text: "héllo"})
		require.NoError(t, err)
		assert.Equal(t, "héllo from "+self.String(), answer.Text)
	}
}

func TestAHandlersErrorKeepsItsKindAndWords(t *testing.T) {
	n := newNode("e1")
	probeCall.Handle(n.Server, func(_ context.Context, in note) (note, error) {
		return note{}, fault.Kind(in.Text).Errorf("the disk is full")
	})
	c := clientOf(t, n.start(t))
	for _, kind := range []fault.Kind{"", fault.Invalid, fault.NotFound, fault.Conflict, fault.NotLeader, fault.Unavailable, fault.Permanent} {
		_, err := probeCall.Call(t.Context(), c, Node(place("e1")), note{Text: string(kind)})
		require.EqualError(t, err, "the disk is full")
		assert.Equal(t, kind, fault.KindOf(err))
		assert.NotErrorIs(t, err, ErrNotSent)
	}
}

func TestAHandlerThatCouldNotReachAThirdNodeHasStillRun(t *testing.T) {
	var runs atomic.Int64
	nodes := []*node{newNode("e1"), newNode("e2")}
	for _, n := range nodes {
		probeCall.Handle(n.Server, func(context.Context, note) (note, error) {
			runs.Add(1)
			return note{}, notSentError{refuse(refusedWrongNode, "further on")}
		})
		n.start(t)
	}
	_, err := probeCall.Call(t.Context(), clientOf(t, nodes...), Any(place("e1")), note{})
	require.Error(t, err)
	require.NotErrorIs(t, err, ErrNotSent)
	assert.EqualValues(t, 1, runs.Load())
}

func TestAPanicInAHandlerIsContainedAndCounted(t *testing.T) {
	seen := new(tally)
	n := newNode("e1", func(c *Config) { c.Observer = seen })
	probeCall.Handle(n.Server, func(context.Context, note) (note, error) { panic("oops") })
	c := clientOf(t, n.start(t))

	_, err := probeCall.Call(t.Context(), c, Node(place("e1")), note{})
	require.EqualError(t, err, "panic in Drover: oops")
	assert.EqualValues(t, 1, seen.panics.Load())
	assert.Equal(t, "e1", ask(t, c, Node(place("e1"))))
}

func TestMessagesAreBoundedAtBothEnds(t *testing.T) {
	small, large := Method[note, note]{Name: "probe", MaxBytes: 100}, Method[note, note]{Name: "probe", MaxBytes: 1000}
	n := newNode("e1")
	small.Handle(n.Server, func(_ context.Context, in note) (note, error) { return note{Text: in.Text + in.Text}, nil })
	c := clientOf(t, n.start(t))
	call := func(m Method[note, note], size int) error {
		_, err := m.Call(t.Context(), c, Node(place("e1")), note{Text: strings.Repeat("x", size)})
		return err
	}

	require.NoError(t, call(small, 40))
	require.ErrorIs(t, call(small, 200), ErrNotSent)
	require.ErrorContains(t, call(large, 200), "the request has 211 bytes and the limit is 100")
	assert.Equal(t, fault.Invalid, fault.KindOf(call(large, 200)))
	require.ErrorContains(t, call(small, 80), "it has 171 bytes and the limit is 100")
	require.ErrorContains(t, call(Method[note, note]{Name: "probe", MaxBytes: 60}, 40), "the limit is 60 bytes")
}

func TestAnUnknownMethodDoesNotReadAsAMissingThing(t *testing.T) {
	_, err := probeCall.Call(t.Context(), clientOf(t, newNode("e1").start(t)), Node(place("e1")), note{})
	require.ErrorContains(t, err, "run the same release")
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
}

// blocking makes probeCall wait for its context, and reports both moments.
func blocking(n *node) (began, ended chan struct{}) {
	began, ended = make(chan struct{}, 8), make(chan struct{}, 8)
	probeCall.Handle(n.Server, func(ctx context.Context, _ note) (note, error) {
		began <- struct{}{}
		<-ctx.Done()
		ended <- struct{}{}
		return note{}, ctx.Err()
	})
	return began, ended
}

func callInBackground(ctx context.Context, c *Client, to Target) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := probeCall.Call(ctx, c, to, note{})
		result <- err
	}()
	return result
}

func TestAHandlerEndsWhenItsCallerGivesUp(t *testing.T) {
	n := newNode("e1")
	began, ended := blocking(n)
	ctx, cancel := context.WithCancel(t.Context())
	result := callInBackground(ctx, clientOf(t, n.start(t)), Node(place("e1")))
	receive(t, began)
	cancel()
	require.ErrorIs(t, receive(t, result), context.Canceled)
	receive(t, ended)
}

func TestAStoppingServerEndsItsCallsAsUnavailable(t *testing.T) {
	n := newNode("e1")
	began, _ := blocking(n)
	result := callInBackground(t.Context(), clientOf(t, n.start(t)), Node(place("e1")))
	receive(t, began)
	n.stop()
	assert.Equal(t, fault.Unavailable, fault.KindOf(receive(t, result)))
}

func TestSilenceEndsACallAtBothEnds(t *testing.T) {
	t.Parallel()
	n := newNode("e1", impatient)
	began, ended := blocking(n)
	link := newRelay(t, n.start(t))
	c := newTestClient(t, []Address{link.address}, impatient)
	result := callInBackground(t.Context(), c, Node(place("e1")))
	receive(t, began)

	link.frozen.Store(true)
	err := receive(t, result)
	require.ErrorIs(t, err, errSilent)
	require.NotErrorIs(t, err, ErrNotSent)
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
	receive(t, ended)

	link.frozen.Store(false)
	require.Eventually(t, func() bool {
		_, err := who.Call(t.Context(), c, Node(place("e1")), note{})
		return err == nil
	}, patience, 10*time.Millisecond)
}

func TestAHealthyCallOutlastsEveryWait(t *testing.T) {
	t.Parallel()
	short := func(c *Config) { impatient(c); c.waits.stall, c.waits.stranger = time.Second, time.Second }
	n := newNode("e1", short)
	probeCall.Handle(n.Server, func(ctx context.Context, _ note) (note, error) {
		select {
		case <-time.After(2500 * time.Millisecond):
			return note{}, nil
		case <-ctx.Done():
			return note{}, errors.New("cut short")
		}
	})
	c := newTestClient(t, []Address{n.start(t).address}, short)
	require.NoError(t, receive(t, callInBackground(t.Context(), c, Node(place("e1")))))
}

func TestACallThatMayHaveRunIsNotSentAgain(t *testing.T) {
	first, second := newNode("e1"), newNode("e2")
	began, _ := blocking(first)
	resent, _ := blocking(second)
	link := newRelay(t, first.start(t))
	c := newTestClient(t, []Address{link.address, second.start(t).address})
	result := callInBackground(t.Context(), c, Any(place("e1")))
	receive(t, began)

	link.reset()
	err := receive(t, result)
	require.Error(t, err)
	require.NotErrorIs(t, err, ErrNotSent)
	assert.Empty(t, began)
	assert.Empty(t, resent)
}

func TestAClosedClientFailsItsCalls(t *testing.T) {
	n := newNode("e1")
	began, ended := blocking(n)
	c := clientOf(t, n.start(t))
	result := callInBackground(t.Context(), c, Node(place("e1")))
	receive(t, began)
	c.Close()
	require.Error(t, receive(t, result))
	receive(t, ended)
	_, err := who.Call(t.Context(), c, Node(place("e1")), note{})
	require.ErrorIs(t, err, ErrNotSent)
}
