package peer

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func connect(t *testing.T, n *node) net.Conn {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", n.address.hostPort())
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func TestABadRequestIsRefusedBeforeItsBodyComes(t *testing.T) {
	n := newNode("e1").start(t)
	good := derive(testSecret)
	for name, c := range map[string]struct {
		version, token, to, extra string
		status                    int
		says                      string
	}{
		"no token":          {"", "", "east", "", 401, "DROVER_PEER_SECRET"},
		"the secret itself": {"1", testSecret, "east", "", 401, "DROVER_PEER_SECRET"},
		"a cut token":       {"1", good[:63], "east", "", 401, "DROVER_PEER_SECRET"},
		"another version":   {"2", good, "east", "", 400, `protocol \"2\" and this listener speaks \"1\"`},
		"another node":      {"1", good, "east/e2", "", 421, "this address is east/e1"},
		"a bad name":        {"1", good, "east/../x", "", 400, "is not valid"},
		"a huge body":       {"1", good, "east/e1", "", 413, "the limit is 1048576"},
		"a huge header":     {"1", good, "east/e1", strings.Repeat("x", 2*maxHeaderBytes), 431, "Too Large"},
	} {
		conn := connect(t, n)
		_, err := fmt.Fprintf(conn, "POST /drover/call/who HTTP/1.1\r\nHost: x\r\nContent-Length: 9999999999\r\n%s: %s\r\n%s: %s\r\n%s: %s\r\nExtra: %s\r\n\r\n",
			headerProtocol, c.version, headerToken, c.token, headerTo, c.to, c.extra)
		require.NoError(t, err)
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		require.NoError(t, err, name)
		body, _ := io.ReadAll(response.Body)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, c.status, response.StatusCode, name)
		assert.Contains(t, string(body), c.says, name)
		assert.NotContains(t, string(body), good[:16], name)
	}
	assert.Zero(t, n.runs.Load())
}

func TestASecretRotatesWithNoFailedCall(t *testing.T) {
	const next = "the-next-secret-in-line"
	var ofServer, ofClient atomic.Pointer[[]string]
	from := func(list *atomic.Pointer[[]string]) option {
		list.Store(&[]string{testSecret})
		return func(c *Config) { c.Secrets = func() ([]string, error) { return *list.Load(), nil } }
	}
	n := newNode("e1", from(&ofServer)).start(t)
	c := newTestClient(t, []Address{n.address}, from(&ofClient))
	stale := clientOf(t, n)
	require.Equal(t, "e1", ask(t, stale, Node(place("e1"))))

	for _, step := range [][]string{{testSecret, next}, {next, testSecret}, {next}} {
		for _, list := range []*atomic.Pointer[[]string]{&ofClient, &ofServer} {
			list.Store(&step)
			require.Equal(t, "e1", ask(t, c, Node(place("e1"))))
			require.True(t, n.Accepts(c.Token()))
		}
	}
	_, err := who.Call(t.Context(), stale, Node(place("e1")), note{})
	require.ErrorContains(t, err, "DROVER_PEER_SECRET", "an open connection outlived its secret")
	assert.False(t, n.Accepts(""))
}

func TestAListenerThatIsNotOursIsNamedAndNotFollowed(t *testing.T) {
	ours := newNode("e1").start(t)
	for version, says := range map[string]string{"2": `speaks peer protocol "2"`, "": "not from a Drover peer listener"} {
		other := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(headerProtocol, version)
			http.Redirect(w, r, ours.address.String()+r.URL.Path, http.StatusTemporaryRedirect)
		}))
		other.Config.Protocols = new(http.Protocols)
		other.Config.Protocols.SetUnencryptedHTTP2(true)
		other.Start()
		t.Cleanup(other.Close)
		_, err := who.Call(t.Context(), newTestClient(t, []Address{addressOf(other.Listener)}), Any(place("")), note{})
		require.ErrorContains(t, err, says)
	}
	assert.Zero(t, ours.runs.Load())
}

func requireClosed(t *testing.T, conn net.Conn) {
	_, err := io.ReadAll(conn)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestAConnectionThatShowsNoTokenIsClosed(t *testing.T) {
	n := newNode("e1", func(c *Config) { c.waits.stranger = 100 * time.Millisecond }).start(t)
	for _, opening := range []string{"", "POST /drover/call/who HTTP/1.1\r\n", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x00\x00\x04\x00\x00\x00\x00\x00"} {
		conn := connect(t, n)
		_, err := io.WriteString(conn, opening)
		require.NoError(t, err)
		requireClosed(t, conn)
	}
}

func TestACrowdOfIdleConnectionsKeepsNoPeerOut(t *testing.T) {
	n := newNode("e1", func(c *Config) { c.waits.stranger = time.Hour }).start(t)
	link := newRelay(t, n)
	early := newTestClient(t, []Address{link.address})
	require.Equal(t, "e1", ask(t, early, Node(place("e1"))))

	oldest := connect(t, n)
	for range maxStrangers {
		connect(t, n)
	}
	requireClosed(t, oldest)
	assert.Equal(t, "e1", ask(t, clientOf(t, n), Node(place("e1"))))
	assert.Equal(t, "e1", ask(t, early, Node(place("e1"))))
	assert.EqualValues(t, 1, link.accepted.Load(), "a peer's connection made way for a stranger")
}

type listenerAt struct {
	net.Listener
	ip string
}

func (l listenerAt) Addr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(l.ip), Port: 7210} }

func TestPlainTextOffLoopbackIsWarnedAbout(t *testing.T) {
	for ip, warned := range map[string]bool{"127.0.0.1": false, "::1": false, "0.0.0.0": true, "192.0.2.1": true} {
		logger, log := test.NewNullLogger()
		logging := func(c *Config) { c.Logger = logger }
		// Neither side touches the network here.
		newNode("e1", logging).guard(listenerAt{ip: ip})
		newTestClient(t, []Address{{Cluster: "east", Host: ip, Port: 7210}}, logging)
		newTestClient(t, []Address{{Cluster: "east", Host: ip, Port: 7210, TLS: true}}, logging)
		warnings := 0
		for _, entry := range log.AllEntries() {
			if entry.Message == plainTextWarning {
				warnings++
			}
		}
		assert.Equal(t, map[bool]int{true: 2}[warned], warnings, ip)
	}
}
