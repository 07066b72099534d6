package peer

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// A client's request travels inside one of ours, with a prefix on each of its
// headers. So none of them can pass for one of the protocol's, and net/http
// sees neither a GET nor an Idempotency-Key, which it would feel free to replay.
const (
	clientHeaderPrefix = "Client-"
	headerClientMethod = "Drover-Client-Method"
	headerClientURI    = "Drover-Client-Uri"
	headerClientHost   = "Drover-Client-Host"
)

// RoundTripper carries a client's REST request to the handler that the target
// gave to ServeClients. The URL's scheme and host are ignored. Bodies stream
// both ways. After an error that matches ErrNotSent the body is unread and
// still open, so that the request can be sent elsewhere.
func (c *Client) RoundTripper(to Target) http.RoundTripper { return forwarder{client: c, to: to} }

type forwarder struct {
	client *Client
	to     Target
}

func (f forwarder) RoundTrip(r *http.Request) (response *http.Response, err error) {
	err = f.client.deliver(r.Context(), exchange{method: "forward", to: f.to, try: func(l *link, header http.Header) error {
		answer, err := l.stream(wrap(l, header, r))
		if err != nil {
			return err
		}
		if err := checkAnswer(answer); err != nil {
			_ = answer.Body.Close()
			return err
		}
		answer.Header.Del(headerProtocol)
		answer.Request, response = r, answer
		return nil
	}})
	switch {
	case r.Body == nil || errors.Is(err, ErrNotSent):
	case err != nil:
		_ = r.Body.Close()
	default:
		response.Body = closesBoth{ReadCloser: response.Body, request: r.Body}
	}
	return response, err
}

// closesBoth closes a request's body with its response's, because the request
// may still be streaming when the response begins.
type closesBoth struct {
	io.ReadCloser
	request io.Closer
}

func (b closesBoth) Close() error {
	err := b.ReadCloser.Close()
	_ = b.request.Close()
	return err
}

func wrap(l *link, header http.Header, r *http.Request) *http.Request {
	for name, values := range r.Header {
		header[clientHeaderPrefix+name] = values
	}
	header.Set(headerClientMethod, cmp.Or(r.Method, http.MethodGet))
	header.Set(headerClientURI, r.URL.RequestURI())
	header.Set(headerClientHost, cmp.Or(r.Host, r.URL.Host))

	outer := l.request(r.Context(), pathForward, header, nil, 0)
	switch {
	case r.Body != nil && r.Body != http.NoBody:
		// The transport closes a body even when its dial fails.
		outer.Body, outer.ContentLength, outer.Trailer = io.NopCloser(r.Body), r.ContentLength, r.Trailer
	case r.Method == http.MethodHead:
		// Any body, even an empty one, keeps net/http from replaying a HEAD.
		outer.Body = io.NopCloser(strings.NewReader(""))
	}
	if r.Method == http.MethodHead {
		// Both ends must know that the answer has a length but no body.
		outer.Method = http.MethodHead
	}
	return outer
}

func unwrap(outer *http.Request) (*http.Request, error) {
	r := outer.WithContext(outer.Context())
	r.Method, r.RequestURI, r.Host = outer.Header.Get(headerClientMethod), outer.Header.Get(headerClientURI), outer.Header.Get(headerClientHost)
	var err error
	if r.URL, err = url.ParseRequestURI(r.RequestURI); err != nil || r.Method == "" {
		return nil, errors.New("the forwarded request has no method, or no valid path")
	}
	r.Header = make(http.Header, len(outer.Header))
	for name, values := range outer.Header {
		if name, ok := strings.CutPrefix(name, clientHeaderPrefix); ok {
			r.Header[name] = values
		}
	}
	return r, nil
}

// ServeClients hands forwarded requests to the handler, each as its client
// sent it. Caller says who forwarded it.
func (s *Server) ServeClients(handler http.Handler) {
	s.route(pathForward, func(w http.ResponseWriter, outer *http.Request) *failure {
		r, err := unwrap(outer)
		if err != nil {
			return refuse(refusedMalformed, "%v", err)
		}
		if err := contain(s.config, func() error { handler.ServeHTTP(w, r); return nil }); err != nil {
			// Part of an answer may have left, so only a broken connection is honest.
			panic(http.ErrAbortHandler)
		}
		return nil
	})
}
