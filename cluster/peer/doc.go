// Package peer carries all traffic between Drover's processes.
//
// Four things travel, all to the peer listener:
//
//	Method        a JSON request and its answer             HTTP/2, one connection a node
//	Upload        a JSON request, a byte stream, an answer  HTTP/1.1, pooled
//	RoundTripper  a client's REST request                   HTTP/1.1, pooled
//	DialGRPC      bytes to and from the node's gRPC port    a connection of its own
//
// Streams stay off HTTP/2 because its flow control would let one held body
// stall every other namespace.
//
// # Finding a node
//
// Addresses come from the settings alone, and [Client.SetAddresses] replaces them
// while the process runs. Every connection opens with a greeting, in which the
// listener says which node it is and who leads. So a
// wrong address, a wrong secret and a paused process all show before anything
// is sent, and a call on a warm connection is one round trip. Each request
// still names the node that it is meant for, and the listener checks that.
//
// The HTTP/2 connection is pinged. When a ping goes unanswered, every
// connection to that address is closed. A silent peer therefore fails whatever
// is in flight within seconds, while a healthy call may last for hours.
//
// A node can also call itself without the network: see [Method.CallOrRun].
//
// # Sending at most once
//
// A request goes to another node only if it is known not to have run: none of
// it was sent, or the answer was "wrong node" or "not the leader". An error
// that matches [ErrNotSent] makes the same promise to the caller. After any
// other error of kind [fault.Unavailable], the request may have run.
//
// # Trust
//
// Each request carries the protocol's version and a token derived from the
// shared secret. Both are checked before the body is read. Whoever holds the
// secret is a peer, and is believed when it says which node it is.
package peer
