package harness

import (
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// echoLink returns a link to a server that echoes, and a way to connect through it.
func echoLink(t *testing.T) (*Link, func() net.Conn) {
	server, err := listen(t.Context(), loopback, 0)
	require.NoError(t, err)
	entrance, err := listen(t.Context(), loopback, 0)
	require.NoError(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := server.Accept()
			if err != nil {
				return
			}
			serving.Go(func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			})
		}
	})
	link, life := newLink(t.Context())
	link.relay(life, entrance, server.Addr().String())
	t.Cleanup(func() {
		link.close()
		_ = server.Close()
		serving.Wait()
	})
	return link, func() net.Conn {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", entrance.Addr().String())
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
}

func echo(conn net.Conn, text string) (string, error) {
	if _, err := io.WriteString(conn, text); err != nil {
		return "", err
	}
	answer := make([]byte, len(text))
	_, err := io.ReadFull(conn, answer)
	return string(answer), err
}

func TestLinkCountsAndCorruptsOneByte(t *testing.T) {
	link, dial := echoLink(t)
	link.CorruptAfter(2)
	conn := dial()
	for _, want := range []string{"a\x9dc", "abc"} {
		got, err := echo(conn, "abc")
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	assert.Equal(t, int64(6), link.Sent())
	assert.Equal(t, int64(6), link.Received())
}

func TestLinkIsCutAtTheGivenByteUntilHealed(t *testing.T) {
	link, dial := echoLink(t)
	link.CutAfter(2)
	_, err := echo(dial(), "abc")
	require.Error(t, err)
	_, err = echo(dial(), "abc")
	require.Error(t, err)
	assert.True(t, link.IsCut())
	assert.Equal(t, int64(2), link.Sent())

	link.Heal()
	_, err = echo(dial(), "abc")
	require.NoError(t, err)
}

func TestLinkDelaysEachWayAndStallsWithoutLoss(t *testing.T) {
	link, dial := echoLink(t)
	conn := dial()
	link.Delay(20 * time.Millisecond)
	began := time.Now()
	_, err := echo(conn, "abc")
	require.NoError(t, err)
	assert.GreaterOrEqual(t, time.Since(began), 40*time.Millisecond)

	link.Stall()
	require.NoError(t, conn.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	_, err = echo(conn, "abc")
	require.ErrorContains(t, err, "timeout")
	link.Heal()
	require.NoError(t, conn.SetReadDeadline(time.Time{}))
	late, err := echo(conn, "def")
	require.NoError(t, err)
	assert.Equal(t, "abc", late)
}
