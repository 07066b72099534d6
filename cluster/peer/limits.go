package peer

import (
	"net/http"
	"time"
)

// docs/peer-security.md states these limits.
const (
	defaultMessageBytes = 1 << 20
	maxErrorBytes       = 16 << 10
	maxHeaderBytes      = 128 << 10
	maxConnections      = 16384
	// maxStrangers counts the connections that have not yet shown a token.
	maxStrangers = 512
	// maxCalls counts the calls in flight on one HTTP/2 connection.
	maxCalls = 4096

	// maxDials keeps a burst of forwards to one node well under its maxStrangers.
	maxDials           = 64
	maxIdleConnections = 256
	// maxTries counts the nodes that one request is offered to.
	maxTries = 16
	// maxResolved counts the addresses that one DNS name stands for.
	maxResolved = 256
)

type waits struct {
	// dial bounds a DNS lookup, a TCP dial and a greeting, each.
	dial time.Duration
	// A connection that has been quiet for pingAfter is pinged, and closed if
	// it then stays quiet for pingAnswer.
	pingAfter, pingAnswer time.Duration
	// stall bounds the time in which a body moves no bytes.
	stall time.Duration
	// stranger is how long a connection may take to show a token.
	stranger time.Duration
	// An address that was silent within remember is waited for only for glance.
	remember, glance time.Duration
	// rest spaces the dials to a dead address while another node can serve.
	rest time.Duration
	idle time.Duration
	// grace is how long forwarded requests may run on when the server stops.
	grace time.Duration
}

func defaultWaits() waits {
	return waits{
		dial:       2 * time.Second,
		pingAfter:  2 * time.Second,
		pingAnswer: 4 * time.Second,
		stall:      30 * time.Second,
		stranger:   5 * time.Second,
		remember:   5 * time.Second,
		glance:     250 * time.Millisecond,
		rest:       500 * time.Millisecond,
		idle:       90 * time.Second,
		grace:      3 * time.Second,
	}
}

func (w waits) http2() *http.HTTP2Config {
	return &http.HTTP2Config{
		MaxConcurrentStreams: maxCalls,
		MaxReadFrameSize:     256 << 10,
		SendPingTimeout:      w.pingAfter,
		PingTimeout:          w.pingAnswer,
		WriteByteTimeout:     w.pingAfter + w.pingAnswer,
	}
}
