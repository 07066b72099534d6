package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

const maxMessageBytes = 256 << 20

// endpoint is a REST and a gRPC address, with connections that its clients share.
type endpoint struct {
	// URL is the REST address, without /v1.
	URL      string
	GRPCAddr string

	http *http.Client
	conn *grpc.ClientConn
}

func newEndpoint(url, grpcAddr string) (*endpoint, error) {
	conn, err := grpc.NewClient(grpcAddr,
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(), grpc.WithDisableRetry(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageBytes)))
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		MaxIdleConnsPerHost: 64,
		// The host closes a connection after 10 idle seconds, and a request that meets that is reset.
		IdleConnTimeout: 5 * time.Second,
	}
	return &endpoint{URL: url, GRPCAddr: grpcAddr, http: &http.Client{Transport: transport, Timeout: Patience}, conn: conn}, nil
}

func (e *endpoint) close() error {
	e.http.CloseIdleConnections()
	return e.conn.Close()
}

// Client returns a client that uses this API key or OIDC token; "" is anonymous.
func (e *endpoint) Client(key string) *Client { return &Client{endpoint: e, Key: key} }

// Connect returns a client of a server that is no part of a fleet, and what
// closes its connections.
func Connect(url, grpcAddr, key string) (*Client, func() error, error) {
	e, err := newEndpoint(url, grpcAddr)
	if err != nil {
		return nil, nil, err
	}
	return e.Client(key), e.close, nil
}

// Client speaks REST and gRPC to one node or proxy, as one user. It never
// retries, and is safe for concurrent use.
type Client struct {
	*endpoint
	Key string
}

// Answer is a whole HTTP response.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte

	request string
}

// StatusError is an answer outside 2xx.
type StatusError struct{ Answer }

func (e *StatusError) Error() string {
	return fmt.Sprintf("%s answered %d: %.2000s", e.request, e.Status, bytes.TrimSpace(e.Body))
}

// StatusOf returns the HTTP status in err, or 0 if it has none.
func StatusOf(err error) int {
	if e, ok := errors.AsType[*StatusError](err); ok {
		return e.Status
	}
	return 0
}

// Do sends in as JSON and decodes a 2xx answer into out; either may be nil. Any
// other status is a *StatusError. Untyped numbers are decoded as json.Number, so
// that large integers stay exact.
func (c *Client) Do(ctx context.Context, method, path string, in, out any) error {
	var body []byte
	if in != nil {
		var err error
		if body, err = json.Marshal(in); err != nil {
			return fmt.Errorf("encoding %s %s: %w", method, path, err)
		}
	}
	answer, err := c.Send(ctx, method, path, body)
	if err != nil {
		return err
	}
	return answer.decode(out)
}

// Send sends body as it is, and returns the answer whatever its status.
func (c *Client) Send(ctx context.Context, method, path string, body []byte) (Answer, error) {
	return c.send(ctx, method, c.URL+path, c.Key, body)
}

func (e *endpoint) send(ctx context.Context, method, url, key string, body []byte) (Answer, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return Answer{}, err
	}
	request.Header.Set("Content-Type", "application/json")
	if key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := e.http.Do(request)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	answer := Answer{Status: response.StatusCode, Header: response.Header, request: method + " " + request.URL.Redacted()}
	if answer.Body, err = io.ReadAll(response.Body); err != nil {
		return Answer{}, fmt.Errorf("reading the answer to %s: %w", answer.request, err)
	}
	return answer, nil
}

func (a Answer) decode(out any) error {
	if a.Status/100 != 2 {
		return &StatusError{a}
	}
	if out == nil {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(a.Body))
	decoder.UseNumber()
	if err := decoder.Decode(out); err != nil {
		return fmt.Errorf("decoding the answer to %s: %w", a.request, err)
	}
	return nil
}
