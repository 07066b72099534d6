package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/fault"
)

const (
	// headerRequestBytes says how much of an upload's body is its JSON request.
	headerRequestBytes = "Drover-Request-Bytes"
	// uploadPiece is the most that must leave within the stall limit.
	uploadPiece = 512 << 10
)

// Upload is a Method whose request is followed by a stream of any length. The
// stream fails if it moves no bytes for 30 seconds.
type Upload[Req, Resp any] struct {
	Name string
	// MaxBytes bounds the request and the answer, each. 0 means 1 MiB.
	MaxBytes int64
}

func (u Upload[Req, Resp]) limit() int64 { return cmp.Or(u.MaxBytes, defaultMessageBytes) }

// Handle makes the server take the upload. The reader gives io.EOF only if the
// sender's write returned nil. An error from fn stops the sender at once.
func (u Upload[Req, Resp]) Handle(s *Server, fn func(context.Context, Req, io.Reader) (Resp, error)) {
	s.route(pathUpload+u.Name, func(w http.ResponseWriter, r *http.Request) *failure {
		length, err := strconv.ParseInt(r.Header.Get(headerRequestBytes), 10, 64)
		if err != nil || length < 0 {
			return refuse(refusedMalformed, "the header %s must be a number of bytes", headerRequestBytes)
		}
		body := &inflow{server: s, body: r.Body, deadlines: http.NewResponseController(w)}
		request, refused := readRequest[Req](io.LimitReader(body, length), length, u.limit())
		if refused != nil {
			return refused
		}
		return respond(s, w, r, u.limit(), func(ctx context.Context) (Resp, error) {
			answer, err := fn(ctx, request, body)
			if err == nil {
				// Success is answered only to a sender that has finished.
				_, err = io.Copy(io.Discard, body)
			}
			return answer, err
		})
	})
}

// inflow is the receiving end of an upload.
type inflow struct {
	server    *Server
	body      io.Reader
	deadlines *http.ResponseController
	// err is kept because a deadline set after the end would cancel the handler.
	err error
}

func (in *inflow) Read(p []byte) (int, error) {
	if in.err != nil {
		return 0, in.err
	}
	stall := in.server.config.waits.stall
	_ = in.deadlines.SetReadDeadline(time.Now().Add(stall))
	n, err := in.body.Read(p[:min(len(p), uploadPiece)])
	in.server.config.Observer.Received(n)
	switch {
	case err == nil:
	case errors.Is(err, io.EOF):
		_ = in.deadlines.SetReadDeadline(time.Time{})
		in.err = io.EOF
	case errors.Is(err, os.ErrDeadlineExceeded):
		in.err = fault.Unavailable.Errorf("the upload stalled: the sender was silent for %s", stall)
	default:
		in.err = fault.Unavailable.Errorf("the upload broke off: %w", err)
	}
	return n, in.err
}

// Call sends req and then whatever write writes. write runs at most once, and
// has returned when Call does. Each Write goes straight to the connection, so
// large ones are best. If write fails by itself, Call returns that error.
func (u Upload[Req, Resp]) Call(ctx context.Context, c *Client, to Target, req Req, write func(io.Writer) error) (answer Resp, err error) {
	message, err := encode(req, u.limit())
	if err != nil {
		return answer, notSentError{fault.Invalid.Errorf("calling %s on %s: %w", u.Name, to, err)}
	}
	err = c.deliver(ctx, exchange{method: u.Name, to: to, try: func(l *link, header http.Header) error {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		body := &outflow{link: l, message: message, write: write, cancel: cancel}
		header.Set(headerRequestBytes, strconv.Itoa(len(message)))
		response, err := l.stream(l.request(ctx, pathUpload+u.Name, header, body, -1))
		if err == nil {
			answer, err = readAnswer[Resp](response, u.limit())
			_ = response.Body.Close()
		}
		cancel(nil)
		if own := body.finish(); own != nil {
			return own
		}
		return err
	}})
	return answer, err
}

// outflow is the sending end of an upload. net/http copies a body with
// io.Copy, so WriteTo hands the connection to write with no pipe in between.
type outflow struct {
	link    *link
	message []byte
	write   func(io.Writer) error
	cancel  context.CancelCauseFunc

	// running is held for as long as write runs.
	running  sync.Mutex
	finished bool
	conn     io.Writer
	connErr  error
	ownErr   error
}

func (out *outflow) Read([]byte) (int, error) {
	return 0, errors.New("net/http read an upload in place of calling its WriteTo")
}

func (out *outflow) Close() error { return nil }

func (out *outflow) WriteTo(conn io.Writer) (int64, error) {
	out.running.Lock()
	defer out.running.Unlock()
	if out.finished {
		return 0, context.Canceled
	}
	out.finished, out.conn = true, conn
	if _, err := out.Write(out.message); err != nil {
		return 0, err
	}
	err := contain(out.link.client.config, func() error { return out.write(out) })
	if out.connErr != nil {
		return 0, out.connErr
	}
	if err != nil {
		// The text and the kind are kept; an ErrNotSent from elsewhere is not.
		out.ownErr = err
		if errors.Is(err, ErrNotSent) {
			out.ownErr = fault.KindOf(err).Errorf("%s", err.Error())
		}
		return 0, out.ownErr
	}
	return 0, nil
}

func (out *outflow) Write(p []byte) (written int, err error) {
	config := &out.link.client.config
	for len(p) > written && out.connErr == nil {
		stalled := time.AfterFunc(config.waits.stall, func() {
			out.cancel(fmt.Errorf("the upload stalled: the receiver took nothing for %s", config.waits.stall))
		})
		n, err := out.conn.Write(p[written:min(len(p), written+uploadPiece)])
		stalled.Stop()
		config.Observer.Uploaded(out.link.place.Cluster, n)
		written, out.connErr = written+n, err
	}
	return written, out.connErr
}

// finish waits for write, and returns its error unless the connection caused it.
func (out *outflow) finish() error {
	out.running.Lock()
	defer out.running.Unlock()
	out.finished = true
	return out.ownErr
}
