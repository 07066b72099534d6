// Package clients calls Drover's REST routes. Its calls are generated from the
// OpenAPI file.
package clients

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-openapi/runtime"
	transport "github.com/go-openapi/runtime/client"
	"github.com/go-openapi/strfmt"

	"github.com/droverdb/drover/entities/fault"
)

const (
	// callTimeout outlasts a request that is held through a cutover.
	callTimeout    = 90 * time.Second
	maxAnswerBytes = 64 << 20
)

// Client talks to one node, or to the proxy.
type Client struct {
	address string
	runtime *transport.Runtime
}

// New returns a client for a URL such as http://localhost:8080. The scheme may
// be left out, and so may the key.
func New(address, key string) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" {
		return nil, fault.Invalid.Errorf("the URL is not valid: give Weaviate's address without credentials, such as http://localhost:8080")
	}
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fault.Invalid.Errorf("the API key is not valid: it has a space or a character outside printable ASCII")
	}
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/v1")

	// A redirect would turn a POST into a GET, whose answer would pass for success.
	web := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	r := transport.NewWithClient(u.Host, u.Path, []string{u.Scheme}, web)
	// A load balancer's error page must reach the reader too.
	r.Consumers = map[string]runtime.Consumer{"*/*": runtime.JSONConsumer()}
	// The runtime turns this on by an environment variable, and would print the key.
	r.Debug = false
	if key != "" {
		r.DefaultAuthentication = transport.BearerToken(key)
	}
	return &Client{address: u.String(), runtime: r}, nil
}

// DeleteNamespace calls Weaviate's own route, which marks the namespace. With a
// cluster, the node passes the request on to that cluster.
func (c *Client) DeleteNamespace(ctx context.Context, namespace, cluster string) error {
	return c.submit(ctx, call{
		method: http.MethodDelete, path: "/v1/namespaces/{name}",
		inPath:  map[string]string{"name": namespace},
		inQuery: map[string]string{"cluster": cluster},
		answers: answers{http.StatusAccepted: nil},
	})
}

// call is one request. Empty query values are left out.
type call struct {
	method, path    string
	inPath, inQuery map[string]string
	body            any
	answers         answers
}

// answers says, for each status of success, where its body goes.
type answers map[int]any

func number(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

// submit fails with a *Refusal if the server answered, and with
// fault.Unavailable if it did not.
func (c *Client) submit(ctx context.Context, k call) error {
	timed, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var verdict error
	_, err := c.runtime.Submit(&runtime.ClientOperation{
		Context: timed, Method: k.method, PathPattern: k.path, Params: k,
		ProducesMediaTypes: []string{runtime.JSONMime}, ConsumesMediaTypes: []string{runtime.JSONMime},
		Reader: runtime.ClientResponseReaderFunc(func(r runtime.ClientResponse, _ runtime.Consumer) (any, error) {
			body, err := io.ReadAll(io.LimitReader(r.Body(), maxAnswerBytes))
			verdict = k.read(r.Code(), body)
			return nil, err
		}),
	})
	switch {
	case err == nil:
		return verdict
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return fault.Unavailable.Errorf("cannot reach %s: %w", c.address, err)
}

// WriteToRequest implements runtime.ClientRequestWriter.
func (k call) WriteToRequest(r runtime.ClientRequest, _ strfmt.Registry) error {
	for name, value := range k.inPath {
		if err := r.SetPathParam(name, value); err != nil {
			return err
		}
	}
	for name, value := range k.inQuery {
		if value == "" {
			continue
		}
		if err := r.SetQueryParam(name, value); err != nil {
			return err
		}
	}
	if k.body != nil {
		if err := r.SetBodyParam(k.body); err != nil {
			return err
		}
	}
	return r.SetTimeout(callTimeout)
}

func (k call) read(status int, body []byte) error {
	into, success := k.answers[status]
	if !success {
		return refusal(status, body)
	}
	if into == nil {
		return nil
	}
	if !strings.HasPrefix(strings.TrimSpace(string(body)), "{") || json.Unmarshal(body, into) != nil {
		return fmt.Errorf("the answer to %s %s is not Drover's: check that the URL is Weaviate's REST port", k.method, k.path)
	}
	return nil
}
