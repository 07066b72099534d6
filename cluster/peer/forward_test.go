package peer

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
)

func serving(name string, handler http.HandlerFunc, options ...option) *node {
	n := newNode(name, options...)
	n.ServeClients(handler)
	return n
}

func echoing(name string) *node {
	return serving(name, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		_, _ = io.WriteString(w, name+":"+string(body))
	})
}

func newRequest(ctx context.Context, method, uri string, body io.Reader) *http.Request {
	r, err := http.NewRequestWithContext(ctx, method, "http://front.test"+uri, body)
	if err != nil {
		panic(err)
	}
	return r
}

func forward(c *Client, to Target, r *http.Request) (string, error) {
	response, err := c.RoundTripper(to).RoundTrip(r)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func TestAForwardedRequestAndItsAnswerArriveUntouched(t *testing.T) {
	arrived := make(chan *http.Request, 1)
	c := clientOf(t, serving("e1", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		arrived <- r
		w.Header().Set("Location", "/elsewhere")
		w.Header().Set("Trailer", "Grpc-Status")
		w.WriteHeader(http.StatusTemporaryRedirect)
		_, _ = w.Write(body)
		w.Header().Set("Grpc-Status", "7")
	}).start(t))

	const uri = "/v1//objects/a%2Fb/../%C3%A9?x=1;y=%zz&x=+"
	r := newRequest(t.Context(), http.MethodPatch, uri, io.NopCloser(strings.NewReader("body")))
	r.Header = http.Header{
		"Authorization": {"Bearer key"}, "Idempotency-Key": {"1"}, "X-Twice": {"a", "b"},
		"Client-Name": {"go"}, headerTo: {"west/w1"}, headerToken: {"the client's own"},
	}
	r.Trailer = http.Header{"Checksum": {"abc"}}
	response, err := c.RoundTripper(Node(place("e1"))).RoundTrip(r)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)

	got := receive(t, arrived)
	assert.Equal(t, []string{http.MethodPatch, uri, uri, "front.test"}, []string{got.Method, got.RequestURI, got.URL.RequestURI(), got.Host})
	assert.Equal(t, r.Header, got.Header)
	assert.Equal(t, r.Trailer, got.Trailer)
	assert.Equal(t, http.StatusTemporaryRedirect, response.StatusCode)
	assert.Equal(t, "body", string(body))
	assert.Equal(t, "7", response.Trailer.Get("Grpc-Status"))
	assert.Empty(t, response.Header.Get(headerProtocol))
}

func TestRequestsWithNoBodyArriveWithNone(t *testing.T) {
	c := clientOf(t, serving("e1", func(w http.ResponseWriter, r *http.Request) {
		assert.Zero(t, r.ContentLength)
		w.Header().Set("Content-Length", "3")
		_, _ = io.WriteString(w, r.Method[:3])
	}).start(t))
	for method, want := range map[string]string{http.MethodHead: "", http.MethodGet: "GET", http.MethodDelete: "DEL"} {
		body, err := forward(c, Node(place("e1")), newRequest(t.Context(), method, "/", nil))
		require.NoError(t, err)
		assert.Equal(t, want, body)
	}
}

func TestBodiesStreamBothWays(t *testing.T) {
	gotFirst, release := make(chan struct{}), make(chan struct{})
	c := clientOf(t, serving("e1", func(w http.ResponseWriter, r *http.Request) {
		_, _ = r.Body.Read(make([]byte, 1))
		close(gotFirst)
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, "a")
		_ = http.NewResponseController(w).Flush()
		<-release
	}).start(t))
	defer close(release)
	body, feed := io.Pipe()
	go func() {
		_, _ = io.WriteString(feed, "1")
		<-gotFirst
		_ = feed.Close()
	}()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	response, err := c.RoundTripper(Node(place("e1"))).RoundTrip(newRequest(ctx, http.MethodPost, "/", body))
	require.NoError(t, err)
	defer response.Body.Close()
	_, err = io.ReadFull(response.Body, make([]byte, 1))
	require.NoError(t, err)
}

func TestAForwardedRequestIsNeverReplayed(t *testing.T) {
	var runs atomic.Int64
	c := clientOf(t, serving("e1", func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/drop" {
			runs.Add(1)
			panic(http.ErrAbortHandler)
		}
	}).start(t), echoing("e2").start(t))
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodDelete, http.MethodPost} {
		// net/http replays only on a connection that it has used before.
		_, err := forward(c, Any(place("e1")), newRequest(t.Context(), http.MethodGet, "/warm", nil))
		require.NoError(t, err)

		r := newRequest(t.Context(), method, "/drop", nil)
		r.Header.Set("Idempotency-Key", "1")
		r.Header.Set("X-Idempotency-Key", "1")
		_, err = forward(c, Any(place("e1")), r)
		require.Error(t, err)
		require.NotErrorIs(t, err, ErrNotSent)
		assert.EqualValues(t, 1, runs.Swap(0), method)
	}
}

func TestAForwardFailsOverWithItsBodyUnread(t *testing.T) {
	t.Parallel()
	first, second := echoing("e1").start(t), echoing("e2").start(t)
	for name, spoil := range map[string]func(*relay){
		"paused":       func(r *relay) { r.frozen.Store(true) },
		"another node": func(r *relay) { r.target.Store(&second.address) },
	} {
		link := newRelay(t, first)
		c := newTestClient(t, []Address{link.address, second.address}, func(c *Config) { impatient(c); c.waits.pingAnswer = patience })
		require.Equal(t, "e1", ask(t, c, Node(place("e1"))))
		spoil(link)

		body := &watchedBody{Reader: strings.NewReader("body")}
		r := newRequest(t.Context(), http.MethodPost, "/", body)
		_, err := forward(c, Node(place("e1")), r)
		require.ErrorIs(t, err, ErrNotSent, name)
		require.False(t, body.read.Load() || body.closed.Load(), name)

		answer, err := forward(c, Any(place("e1")), r)
		require.NoError(t, err, name)
		assert.Equal(t, "e2:body", answer, name)
		assert.True(t, body.closed.Load(), name)
	}
}

func holding(options ...option) (n *node, held, gone chan struct{}) {
	held, gone = make(chan struct{}, 1024), make(chan struct{}, 1024)
	return serving("e1", func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hold" {
			held <- struct{}{}
			<-r.Context().Done()
			gone <- struct{}{}
		}
	}, options...), held, gone
}

func forwardInBackground(c *Client, r *http.Request) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := forward(c, Node(place("e1")), r)
		result <- err
	}()
	return result
}

func TestACancelledForwardEndsItsHandler(t *testing.T) {
	n, held, gone := holding()
	ctx, cancel := context.WithCancel(t.Context())
	result := forwardInBackground(clientOf(t, n.start(t)), newRequest(ctx, http.MethodGet, "/hold", nil))
	receive(t, held)
	cancel()
	require.ErrorIs(t, receive(t, result), context.Canceled)
	receive(t, gone)
}

func TestSilenceEndsAForward(t *testing.T) {
	t.Parallel()
	n, held, _ := holding()
	link := newRelay(t, n.start(t))
	result := forwardInBackground(newTestClient(t, []Address{link.address}, impatient), newRequest(t.Context(), http.MethodGet, "/hold", nil))
	receive(t, held)
	link.frozen.Store(true)
	require.ErrorIs(t, receive(t, result), errSilent)
}

func TestABurstOfHeldRequestsStallsNothingElse(t *testing.T) {
	const burst = maxStrangers + 100
	var arrived sync.WaitGroup
	arrived.Add(burst)
	release := make(chan struct{})
	c := clientOf(t, serving("e1", func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hold" {
			arrived.Done()
			<-release
		}
	}).start(t))
	body := strings.Repeat("x", 16<<10)
	var results []<-chan error
	for range burst {
		results = append(results, forwardInBackground(c, newRequest(t.Context(), http.MethodPost, "/hold", strings.NewReader(body))))
	}
	allArrived := make(chan struct{})
	go func() { arrived.Wait(); close(allArrived) }()
	receive(t, allArrived)

	require.NoError(t, receive(t, forwardInBackground(c, newRequest(t.Context(), http.MethodPost, "/", strings.NewReader(body)))))
	require.Equal(t, "e1", ask(t, c, Node(place("e1"))))
	close(release)
	for _, result := range results {
		require.NoError(t, receive(t, result))
	}
}

func TestATunnelCarriesBytesBothWaysAndFailsOver(t *testing.T) {
	port := listen(t, "127.0.0.1:0")
	go func() {
		if conn, err := port.Accept(); err == nil {
			// A gRPC server speaks first.
			_, _ = io.WriteString(conn, "settings ")
			_, _ = io.Copy(conn, conn)
			_ = conn.Close()
		}
	}()
	down, up := newNode("e1"), newNode("e2")
	down.TunnelGRPC(func(context.Context) (net.Conn, error) { return nil, errors.New("refused") })
	up.TunnelGRPC(func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", port.Addr().String())
	})
	c := clientOf(t, down.start(t), up.start(t))

	_, err := c.DialGRPC(t.Context(), Node(place("e1")))
	require.ErrorContains(t, err, "cannot reach its own gRPC port")
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))

	ctx, cancel := context.WithCancel(t.Context())
	conn, err := c.DialGRPC(ctx, Any(place("e1")))
	cancel()
	require.NoError(t, err)
	defer conn.Close()
	sent := strings.Repeat("0123456789", 3*maxHeaderBytes/10)
	go func() { _, _ = io.WriteString(conn, sent) }()
	got := make([]byte, len("settings ")+len(sent))
	_, err = io.ReadFull(conn, got)
	require.NoError(t, err)
	assert.Equal(t, "settings "+sent, string(got))

	up.stop()
	_, err = conn.Read(got)
	require.Error(t, err)
}
