package peer

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fleet"
)

// FuzzRequest holds the listener to this: it never panics, and runs nothing
// that lacks the token, speaks another version or is meant for another node.
func FuzzRequest(f *testing.F) {
	token := derive(testSecret)
	head := func(path, to string) string {
		return "POST " + path + " HTTP/1.1\r\nHost: x\r\nDrover-Protocol: 1\r\nDrover-Token: " + token + "\r\nDrover-To: " + to + "\r\n"
	}
	for _, seed := range []string{
		head("/drover/call/who", "east/e1") + "Content-Length: 2\r\n\r\n{}",
		head("/drover/call/who", "east/e2") + "Content-Length: 2\r\n\r\n{}",
		head("/drover/call/who", "east") + "Drover-From: ../..\r\nContent-Length: 10\r\n\r\n{\"text\":1}",
		head("/drover/call/../call/who", "east") + "Drover-Leader-Only: 1\r\n\r\n",
		head("/drover/upload/store", "east") + "Drover-Request-Bytes: 2\r\nTransfer-Encoding: chunked\r\n\r\n5\r\n{}abc\r\n0\r\n\r\n",
		head("/drover/upload/store", "east") + "Drover-Request-Bytes: -1\r\n\r\n",
		head("/drover/upload/store", "east") + "Drover-Request-Bytes: 9223372036854775807\r\n\r\n",
		head("/drover/forward", "east") + "Drover-Client-Method: GET\r\nDrover-Client-Uri: /v1/meta?a=%\r\nClient-: x\r\n\r\n",
		head("/drover/forward", "east") + "Drover-Client-Method: GET\r\nDrover-Client-Uri: %zz\r\n\r\n",
		strings.Replace(head("/drover/call/who", "east"), token, strings.ToUpper(token), 1) + "Content-Length: 2\r\n\r\n{}",
		strings.Replace(head("/drover/call/who", "east"), "Protocol: 1", "Protocol: 01", 1) + "Content-Length: 2\r\n\r\n{}",
		"GET / HTTP/1.0\r\n\r\n",
	} {
		f.Add([]byte(seed))
	}
	seen := new(tally)
	n := newNode("e1", func(c *Config) { c.Observer = seen })
	n.stopping, n.stopped = f.Context(), f.Context()
	n.ServeClients(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { n.runs.Add(1) }))
	store.Handle(n.Server, func(context.Context, note, io.Reader) (note, error) { n.runs.Add(1); return note{}, nil })

	f.Fuzz(func(t *testing.T, raw []byte) {
		r, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(raw)))
		if err != nil {
			return
		}
		w := httptest.NewRecorder()
		n.serveHTTP(w, r)
		require.Zero(t, seen.panics.Load())
		require.Equal(t, protocolVersion, w.Header().Get(headerProtocol))
		if n.runs.Swap(0) > 0 {
			require.Equal(t, token, r.Header.Get(headerToken))
			require.Equal(t, protocolVersion, r.Header.Get(headerProtocol))
			require.Contains(t, []string{"east", "east/e1"}, r.Header.Get(headerTo))
		}
	})
}

// FuzzAnswer holds a client to believing only a well-formed greeting.
func FuzzAnswer(f *testing.F) {
	const head = "HTTP/1.1 200 OK\r\nDrover-Protocol: 1\r\n"
	for _, seed := range []string{
		head + "\r\n" + `{"place":{"cluster":"east","node":"e1"},"leader":"e2"}`,
		head + "\r\n" + `{"place":{"cluster":"east","node":"e1\r\nX: y"}}`,
		head + "\r\nnull",
		head + "\r\n" + strings.Repeat("[", 5000),
		head + "Drover-Failure: true\r\n\r\n" + `{"message":"no","kind":"not_leader","refusal":"not_leader","leader":"e2"}`,
		head + "Drover-Failure: true\r\n\r\n" + `{"place":{"cluster":"east","node":"e1"}}`,
		"HTTP/1.1 200 OK\r\nDrover-Protocol: 2\r\n\r\n" + `{"place":{"cluster":"east","node":"e1"}}`,
		"HTTP/1.1 307 Elsewhere\r\nLocation: /\r\n\r\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		response, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(raw)), nil)
		if err != nil {
			return
		}
		defer response.Body.Close()
		g, err := readGreeting(response)
		if err != nil {
			require.NotErrorIs(t, err, ErrNotSent, "a peer must not be able to ask for a resend")
			return
		}
		require.Equal(t, protocolVersion, response.Header.Get(headerProtocol))
		require.Empty(t, response.Header.Get(headerFailure))
		require.NoError(t, fleet.CheckName("node", g.Place.Node))
		again, err := parsePlace(g.Place.String())
		require.NoError(t, err)
		require.Equal(t, g.Place, again)
	})
}
