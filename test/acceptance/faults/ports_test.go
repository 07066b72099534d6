package faults_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/cluster/peer"
	"github.com/droverdb/drover/test/harness"
)

const (
	// offeredBytes is what an oversized request would send if it were let.
	offeredBytes = 1 << 30
	badSenders   = 8
	badRounds    = 4
	// slack is far below one request's bytes. It comes on top of the doubling
	// that Go's collector allows a heap.
	slack = 64 << 20
)

// badRequest is the start of a request, which endless goes on from.
type badRequest struct {
	name, address, start, endless string
	status                        int
}

func badRequests(node *harness.Node) []badRequest {
	client := peer.NewClient(peer.Config{Secrets: func() ([]string, error) { return []string{fleet.Secret}, nil }, Logger: logrus.New()})
	defer client.Close()
	const (
		call    = "POST /drover/call/deletions.get HTTP/1.1\r\nHost: node\r\n"
		create  = "POST " + harness.MigrationsPath + " HTTP/1.1\r\nHost: node\r\nContent-Type: application/json\r\n"
		chunked = "Transfer-Encoding: chunked\r\n\r\n"
	)
	sized := func(body string) string { return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(body), body) }
	huge := fmt.Sprintf("Content-Length: %d\r\n\r\n", offeredBytes)
	letters, chunk := strings.Repeat("x", 1<<15), "8000\r\n"+strings.Repeat(" ", 1<<15)+"\r\n"
	asPeer := call + "Drover-Protocol: 1\r\nDrover-To: " + node.Cluster.Name + "\r\nDrover-Token: " + client.Token() + "\r\n"
	asRoot := create + "Authorization: Bearer " + fleet.RootKey + "\r\n"
	rest := strings.TrimPrefix(node.URL, "http://")
	return []badRequest{
		{"peer port, not HTTP", node.PeerAddr, strings.Repeat("\x00\xff\r\n", 16), "", http.StatusBadRequest},
		{"peer port, no secret", node.PeerAddr, call + huge, letters, http.StatusUnauthorized},
		{"peer port, endless header", node.PeerAddr, call + "Long: ", letters, http.StatusRequestHeaderFieldsTooLarge},
		{"peer port, another version", node.PeerAddr, strings.Replace(asPeer, "Protocol: 1", "Protocol: 99", 1) + huge, letters, http.StatusBadRequest},
		{"peer port, huge body", node.PeerAddr, asPeer + huge, letters, http.StatusRequestEntityTooLarge},
		{"peer port, endless body", node.PeerAddr, asPeer + chunked, chunk, http.StatusRequestEntityTooLarge},
		{"peer port, deep JSON", node.PeerAddr, asPeer + sized(strings.Repeat("[", 1<<19)), "", http.StatusBadRequest},
		{"REST port, no key", rest, create + huge, letters, http.StatusUnauthorized},
		{"REST port, huge body", rest, asRoot + huge + `{"namespace":"`, letters, http.StatusRequestEntityTooLarge},
		{"REST port, endless body", rest, asRoot + chunked, chunk, http.StatusRequestEntityTooLarge},
		{"REST port, deep JSON", rest, asRoot + sized(strings.Repeat("[", 1<<15)), "", http.StatusBadRequest},
		{"REST port, cut JSON", rest, asRoot + sized(`{"namespace":"ac`), "", http.StatusBadRequest},
	}
}

// send fails unless the refusal comes while most of the request is unsent.
func (r badRequest) send(ctx context.Context) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.address)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(harness.Patience)); err != nil {
		return err
	}
	sent := make(chan int, 1)
	go func() {
		total, err := io.WriteString(conn, r.start)
		for ; err == nil && r.endless != "" && total < offeredBytes; total += len(r.endless) {
			_, err = io.WriteString(conn, r.endless)
		}
		sent <- total
	}()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // A reset may cut it short.
	_ = conn.Close()
	if total := <-sent; response.StatusCode != r.status || total >= offeredBytes/2 {
		return fmt.Errorf("%d came after %d bytes, and %d was expected: %s", response.StatusCode, total, r.status, bytes.TrimSpace(body))
	}
	return nil
}

// memory returns a line of the node's status in /proc, in bytes.
func memory(t *testing.T, node *harness.Node, field string) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", node.PID()))
	if err != nil {
		t.Skip("measuring memory needs /proc: ", err)
	}
	kibibytes, err := strconv.Atoi(string(regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	return kibibytes << 10
}

func TestOversizedAndMalformedRequestsAreRefusedWithMemoryFlat(t *testing.T) {
	healAfter(t)
	node := west().Nodes[2]
	before := memory(t, node, "RssAnon")
	peak := before
	for _, request := range badRequests(node) {
		var senders errgroup.Group
		senders.SetLimit(badSenders)
		for range badSenders * badRounds {
			senders.Go(func() error { return request.send(t.Context()) })
			peak = max(peak, memory(t, node, "RssAnon"))
		}
		require.NoError(t, senders.Wait(), request.name)
		peak = max(peak, memory(t, node, "RssAnon"))
	}
	t.Logf("memory went from %d MiB to at most %d MiB", before>>20, peak>>20)
	require.Less(t, peak, 2*before+slack)
	require.NoError(t, east().Root().Do(t.Context(), http.MethodGet, "/v1/drover/clusters", nil, nil))
	require.True(t, node.Running())
}
