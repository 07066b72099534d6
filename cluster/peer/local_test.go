package peer

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
)

var listCall = Method[[]string, []string]{Name: "list", MaxBytes: 1000}

// selfCaller is the node e1 with a client of its own, which also knows e2.
type selfCaller struct {
	unobserved
	e1, e2       *node
	client       *Client
	handle       func(context.Context, []string) ([]string, error)
	sent, panics atomic.Int64
}

func (s *selfCaller) Called(string, string, time.Duration, error) { s.sent.Add(1) }
func (s *selfCaller) Panicked()                                   { s.panics.Add(1) }

func newSelfCaller(t *testing.T, handle func(context.Context, []string) ([]string, error)) *selfCaller {
	s := &selfCaller{handle: handle}
	own := func(c *Config) { c.Self, c.Observer = place("e1"), s }
	s.e1, s.e2 = newNode("e1", own), newNode("e2")
	listCall.Handle(s.e1.Server, handle)
	listCall.Handle(s.e2.Server, func(context.Context, []string) ([]string, error) { return []string{"e2"}, nil })
	s.client = newTestClient(t, []Address{s.e1.start(t).address, s.e2.start(t).address}, own)
	require.Eventually(t, s.e1.started.Load, patience, time.Millisecond)
	return s
}

func (s *selfCaller) call(ctx context.Context, to Target, request ...string) ([]string, error) {
	return listCall.CallOrRun(ctx, s.client, to, request, s.e1.Server, s.handle)
}

func (s *selfCaller) elect(leader string) {
	s.e1.leader.Store(leader)
	s.e2.leader.Store(leader)
}

func TestOnlyANodesCallToItselfStaysOffTheNetwork(t *testing.T) {
	s := newSelfCaller(t, func(context.Context, []string) ([]string, error) { return []string{"e1"}, nil })
	for _, c := range []struct {
		leader string
		to     Target
		runs   string
		sent   int
	}{
		{"e2", Node(place("e1")), "e1", 0},
		{"e1", Leader("east"), "e1", 0},
		{"e2", Leader("east"), "e2", 1},
		{"e1", Node(place("e2")), "e2", 1},
	} {
		s.elect(c.leader)
		answer, err := s.call(t.Context(), c.to)
		require.NoError(t, err)
		assert.Equal(t, []string{c.runs}, answer, c.to)
		assert.EqualValues(t, c.sent, s.sent.Swap(0), c.to)
	}
	_, err := s.call(t.Context(), Leader("west"))
	require.ErrorContains(t, err, "has no cluster")
}

func TestALeaderThatIsDeposedDuringItsOwnCallAsksTheNext(t *testing.T) {
	var s *selfCaller
	s = newSelfCaller(t, func(context.Context, []string) ([]string, error) {
		s.elect("e2")
		return nil, fault.NotLeader.Errorf("deposed")
	})
	s.elect("e1")
	answer, err := s.call(t.Context(), Leader("east"))
	require.NoError(t, err)
	assert.Equal(t, []string{"e2"}, answer)
}

func TestAHandlerSharesNothingWithItsOwnNodesCaller(t *testing.T) {
	type termKey struct{}
	kept := []string{"the handler's"}
	s := newSelfCaller(t, func(ctx context.Context, request []string) ([]string, error) {
		assert.Equal(t, place("e1"), Caller(ctx))
		assert.Nil(t, ctx.Value(termKey{}))
		request[0] = "changed"
		return kept, nil
	})
	request := []string{"the caller's"}
	ctx := context.WithValue(context.WithValue(t.Context(), termKey{}, 7), callerKey{}, place("e2"))
	answer, err := s.call(ctx, Node(place("e1")), request...)
	require.NoError(t, err)
	answer[0] = "changed"
	assert.Equal(t, []string{"the caller's"}, request)
	assert.Equal(t, []string{"the handler's"}, kept)
	assert.Zero(t, s.sent.Load())
}

func TestACallToItselfFailsAsOverTheNetwork(t *testing.T) {
	s := newSelfCaller(t, func(_ context.Context, request []string) ([]string, error) {
		switch request[0] {
		case "panic":
			panic("oops")
		case "large answer":
			return []string{strings.Repeat("x", 2000)}, nil
		case "long error":
			return nil, errors.New(strings.Repeat("x", 2*maxErrorBytes))
		case "further on":
			return nil, notSentError{refuse(refusedUnknown, "a third node lacks a call")}
		}
		return nil, fault.Kind(request[0]).Errorf("reading: %w", io.EOF)
	})
	for _, request := range []string{
		"panic", "large answer", "long error", "further on", strings.Repeat("large request", 100),
		"", string(fault.Conflict), string(fault.NotLeader), string(fault.Permanent),
	} {
		_, want := listCall.Call(t.Context(), s.client, Node(place("e1")), []string{request})
		require.Error(t, want)
		_, got := s.call(t.Context(), Node(place("e1")), request)
		require.EqualError(t, got, want.Error())
		assert.Equal(t, fault.KindOf(want), fault.KindOf(got))
		for _, target := range []error{io.EOF, ErrNotSent, errors.ErrUnsupported} {
			assert.Equal(t, errors.Is(want, target), errors.Is(got, target), "%.20s is %v", request, target)
		}
	}
	assert.EqualValues(t, 2, s.panics.Load())
}

func TestAStuckHandlerDoesNotHoldItsOwnNodesCaller(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ended, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	s := newSelfCaller(t, func(ctx context.Context, _ []string) ([]string, error) {
		cancel()
		<-ctx.Done()
		close(ended)
		<-release
		return nil, nil
	})
	_, err := s.call(ctx, Node(place("e1")))
	require.ErrorIs(t, err, context.Canceled)
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
	receive(t, ended)
}

func TestAStoppingServerEndsItsOwnCallsAndTakesNoMore(t *testing.T) {
	began, result := make(chan struct{}), make(chan error, 1)
	var ended atomic.Bool
	s := newSelfCaller(t, func(ctx context.Context, _ []string) ([]string, error) {
		defer ended.Store(true)
		close(began)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	go func() {
		_, err := s.call(t.Context(), Node(place("e1")))
		result <- err
	}()
	receive(t, began)
	s.e1.stop()
	assert.True(t, ended.Load())
	assert.Equal(t, fault.Unavailable, fault.KindOf(receive(t, result)))
	_, err := s.call(t.Context(), Node(place("e1")))
	require.ErrorIs(t, err, ErrNotSent)
}

func TestAPeerThatLacksACallIsKnownByItsReason(t *testing.T) {
	const words = `east/e1, on Drover v1, does not know \"/drover/call/probe\": run the same release of Drover on every node`
	for body, lacks := range map[string]bool{
		// The first release answers so.
		`{"message":"` + words + `","kind":"unavailable","refusal":"unknown_method"}`: true,
		`{"message":"other words","kind":"unavailable","refusal":"unknown_method"}`:   true,
		// A handler that passes on what a third node told it does not lack the call.
		`{"message":"` + words + `","kind":"unavailable"}`: false,
	} {
		n := newNode("e1")
		n.route(pathCall+probeCall.Name, func(w http.ResponseWriter, _ *http.Request) *failure {
			w.Header().Set("Drover-Failure", "true")
			writeJSON(w, http.StatusNotFound, []byte(body))
			return nil
		})
		_, err := probeCall.Call(t.Context(), clientOf(t, n.start(t)), Node(place("e1")), note{})
		require.Error(t, err)
		assert.Equal(t, lacks, errors.Is(err, errors.ErrUnsupported), body)
	}
	_, err := probeCall.Call(t.Context(), clientOf(t, newNode("e1").start(t)), Node(place("e1")), note{})
	require.ErrorIs(t, err, errors.ErrUnsupported)
}
