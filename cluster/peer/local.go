package peer

import (
	"bytes"
	"context"
	"fmt"

	"github.com/droverdb/drover/entities/fault"
)

// CallOrRun is Call, but runs fn in this process if the target is s's own Node,
// or the Leader of its cluster while it leads. fn is what was given to Handle.
// Neither side can tell the difference: fn gets a copy of the request and none
// of ctx's values, and the caller gets a copy of the answer, or the error's
// text and kind. Such a call says nothing of whether the listener answers, and
// the Observer does not count it. s may be nil.
func (m Method[Req, Resp]) CallOrRun(ctx context.Context, c *Client, to Target, req Req, s *Server, fn func(context.Context, Req) (Resp, error)) (Resp, error) {
	if s == nil || !s.is(to) || ctx.Err() != nil {
		return m.Call(ctx, c, to, req)
	}
	message, err := encode(req, m.limit())
	if err != nil || !s.serving.TryRLock() {
		return m.Call(ctx, c, to, req) // It says why the request cannot be sent.
	}
	answer, err := m.run(ctx, s, message, fn)
	if to.kind == toLeader && fault.KindOf(err) == fault.NotLeader {
		return m.Call(ctx, c, to, req)
	}
	return answer, err
}

// is reports whether the server is running, and is the target.
func (s *Server) is(to Target) bool {
	self := s.config.Self
	return s.started.Load() && s.stopping.Err() == nil &&
		(to == Node(self) || to == Leader(self.Cluster) && s.leadership.IsLeader())
}

// run takes over a read lock on s.serving. The handler has a goroutine of its
// own, so that one which is stuck does not hold its caller beyond ctx.
func (m Method[Req, Resp]) run(ctx context.Context, s *Server, message []byte, fn func(context.Context, Req) (Resp, error)) (answer Resp, _ error) {
	// The caller's values stay behind. One of them ties writes to a leader's term.
	handling, cancel := context.WithCancel(context.WithValue(context.Background(), callerKey{}, s.config.Self))
	defer cancel()
	var f *failure
	done := make(chan struct{})
	go func() { //nolint:contextcheck // See above.
		defer s.serving.RUnlock()
		defer close(done)
		message, f = runHandler(handling, s, m.limit(), func(ctx context.Context) (none Resp, _ error) {
			request, err := decode[Req](bytes.NewReader(message), m.limit())
			if err != nil {
				return none, fault.Invalid.Errorf("reading the request: %w", err)
			}
			return fn(ctx, request)
		})
	}()
	select {
	case <-done:
	case <-ctx.Done():
		return answer, fmt.Errorf("calling %s on %s: %w", m.Name, s.config.Self, broken(ctx, nil))
	}
	if f != nil {
		f.Message = shorten(f.Message)
		return answer, f.asError()
	}
	return decodeAnswer[Resp](bytes.NewReader(message), m.limit())
}
