package peer

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/droverdb/drover/entities/fault"
)

// Method is a call with a JSON request and a JSON answer. Caller and handler
// share one value of it, so they cannot disagree on the types.
type Method[Req, Resp any] struct {
	Name string
	// MaxBytes bounds the request and the answer, each. 0 means 1 MiB.
	MaxBytes int64
}

func (m Method[Req, Resp]) limit() int64 { return cmp.Or(m.MaxBytes, defaultMessageBytes) }

// Handle makes the server answer the method. fn's context ends when the caller
// goes or the server stops. Its error reaches the caller as a text and a
// fault.Kind; a fault.NotLeader sends a call for the Leader on to another node.
func (m Method[Req, Resp]) Handle(s *Server, fn func(context.Context, Req) (Resp, error)) {
	s.route(pathCall+m.Name, func(w http.ResponseWriter, r *http.Request) *failure {
		deadlines := http.NewResponseController(w)
		_ = deadlines.SetReadDeadline(time.Now().Add(s.config.waits.stall))
		request, refused := readRequest[Req](r.Body, r.ContentLength, m.limit())
		if refused != nil {
			return refused
		}
		_ = deadlines.SetReadDeadline(time.Time{})
		return respond(s, w, r, m.limit(), func(ctx context.Context) (Resp, error) { return fn(ctx, request) })
	})
}

// Call runs the method on the target, at most once, for as long as ctx allows
// and the node answers pings. If the node lacks the method, the error matches
// errors.ErrUnsupported.
func (m Method[Req, Resp]) Call(ctx context.Context, c *Client, to Target, req Req) (answer Resp, err error) {
	message, err := encode(req, m.limit())
	if err != nil {
		return answer, notSentError{fault.Invalid.Errorf("calling %s on %s: %w", m.Name, to, err)}
	}
	err = c.deliver(ctx, exchange{method: m.Name, to: to, repeatable: true, try: func(l *link, header http.Header) error {
		body := &revocable{reader: bytes.NewReader(message)}
		response, err := l.control.RoundTrip(l.request(ctx, pathCall+m.Name, header, body, int64(len(message))))
		if err != nil && body.revoke() {
			// No handler runs without its request.
			return notSentError{l.explain(err)}
		}
		if err != nil {
			return broken(ctx, l.explain(err))
		}
		defer response.Body.Close()
		answer, err = readAnswer[Resp](response, m.limit())
		return err
	}})
	return answer, err
}

func readRequest[Req any](body io.Reader, length, limit int64) (request Req, refused *failure) {
	if length > limit {
		return request, refuse(refusedOversized, "the request has %d bytes and the limit is %d", length, limit)
	}
	request, err := decode[Req](body, limit)
	switch {
	case errors.Is(err, errOversized):
		return request, refuse(refusedOversized, "reading the request: %v", err)
	case err != nil:
		return request, refuse(refusedMalformed, "reading the request: %.300s", err.Error())
	}
	return request, nil
}

// respond runs a handler and writes its answer, or returns its failure.
func respond[Resp any](s *Server, w http.ResponseWriter, r *http.Request, limit int64, fn func(context.Context) (Resp, error)) *failure {
	message, f := runHandler(r.Context(), s, limit, fn)
	if f == nil {
		writeJSON(w, http.StatusOK, message)
	}
	return f
}

// runHandler returns a handler's answer as JSON, or its failure.
func runHandler[Resp any](ctx context.Context, s *Server, limit int64, fn func(context.Context) (Resp, error)) (message []byte, _ *failure) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.stopping, cancel)()

	err := contain(s.config, func() error {
		answer, err := fn(ctx)
		if err == nil {
			message, err = encode(answer, limit)
		}
		return err
	})
	if err != nil && fault.KindOf(err) == "" && s.stopping.Err() != nil {
		err = fault.Unavailable.Errorf("%s is stopping: %w", s.config.Self, err)
	}
	if err != nil {
		return nil, failed(err)
	}
	return message, nil
}

// revocable is a body that can be taken back as long as nothing has read it.
type revocable struct {
	reader io.Reader
	state  atomic.Int32
}

const (
	bodyUntouched = iota
	bodyInUse
	bodyRevoked
)

func (b *revocable) Read(p []byte) (int, error) {
	if b.state.CompareAndSwap(bodyUntouched, bodyInUse); b.state.Load() == bodyRevoked {
		return 0, ErrNotSent
	}
	return b.reader.Read(p)
}

func (b *revocable) Close() error { return nil }

func (b *revocable) revoke() bool { return b.state.CompareAndSwap(bodyUntouched, bodyRevoked) }
