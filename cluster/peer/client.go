package peer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

// Client reaches the peer listeners of every cluster. It is safe for
// concurrent use, and dials nothing until it is used.
type Client struct {
	config      Config
	credentials *credentials
	clusters    atomic.Pointer[clusterList]
	// listing is held while the list is replaced.
	listing sync.Mutex

	// life ends at Close, and takes every connection with it.
	life    context.Context
	end     context.CancelFunc
	closing sync.Mutex
	work    sync.WaitGroup
}

// NewClient returns a client that the caller must close.
func NewClient(config Config) *Client {
	config = config.withDefaults()
	c := &Client{config: config, credentials: newCredentials(config)}
	c.life, c.end = context.WithCancel(context.Background())
	c.clusters.Store(new(clusterList))
	c.SetAddresses(config.Addresses)
	return c
}

// Close ends every connection, and with them whatever is in flight.
func (c *Client) Close() {
	c.closing.Lock()
	c.end()
	c.closing.Unlock()
	c.work.Wait()
}

// Clusters returns the clusters' names, in the order of their addresses. SetAddresses changes them.
func (c *Client) Clusters() []string { return slices.Clone(c.clusters.Load().names) }

// Token returns what Server.Accepts accepts. It is as secret as the secret.
func (c *Client) Token() string { return c.credentials.token() }

// spawn runs work and then done in the background, unless the client is closed.
func (c *Client) spawn(work func(ctx context.Context) error, done func(error)) bool {
	c.closing.Lock()
	defer c.closing.Unlock()
	if c.life.Err() != nil {
		return false
	}
	c.work.Go(func() { done(contain(c.config, func() error { return work(c.life) })) })
	return true
}

func (c *Client) directory(cluster string) (*directory, error) {
	list := c.clusters.Load()
	d := list.directories[cluster]
	if d == nil {
		return nil, fault.Invalid.Errorf("DROVER_PEERS has no cluster %.140q: it has %s", cluster, strings.Join(list.names, ", "))
	}
	return d, nil
}

// header opens every request.
func (c *Client) header(to fleet.Place) http.Header {
	return http.Header{
		headerProtocol: {protocolVersion},
		headerToken:    {c.Token()},
		headerFrom:     {c.config.Self.String()},
		headerTo:       {to.String()},
		"User-Agent":   {""},
	}
}

// An exchange is one request, to be offered to one node after another.
type exchange struct {
	method string
	to     Target
	// repeatable says that try can run again after the body has been read.
	repeatable bool
	// try sends the request. Its error is a notSentError if the request is untouched.
	try func(l *link, header http.Header) error
}

// deliver offers an exchange to nodes until one may have run it.
func (c *Client) deliver(ctx context.Context, x exchange) error {
	d, err := c.directory(x.to.place.Cluster)
	if err != nil {
		return notSentError{err}
	}
	began := time.Now()
	err = c.offer(ctx, d, x)
	if slices.Contains(c.clusters.Load().names, x.to.place.Cluster) {
		c.config.Observer.Called(x.to.place.Cluster, x.method, time.Since(began), err)
	}
	return err
}

func (c *Client) offer(ctx context.Context, d *directory, x exchange) error {
	if x.to.kind == toNode && x.to.place.Node == "" {
		return notSentError{fault.Invalid.Errorf("calling %s in cluster %s: no node is named", x.method, x.to.place.Cluster)}
	}
	if x.to.kind == toLeader && !x.repeatable {
		// A body cannot follow a redirect, so a call without one goes ahead.
		if err := c.offer(ctx, d, c.findLeader(ctx, x.to)); err != nil {
			return notSentError{err}
		}
	}
	var tried []*link
	var last error
	for len(tried) < maxTries {
		l, err := d.pick(ctx, x.to, tried)
		if err != nil {
			if last == nil || ctx.Err() != nil {
				last = err
			}
			break
		}
		header := c.header(l.place)
		if x.to.kind == toLeader {
			header.Set(headerLeaderOnly, "true")
		}
		err = x.try(l, header)
		if err == nil && x.to.kind == toLeader {
			d.setLeader(l.place.Node)
		}
		if misdirected := d.learn(l, x.to, err); !errors.Is(err, ErrNotSent) && (!misdirected || !x.repeatable) {
			return describe(x, l, err)
		}
		tried, last = append(tried, l), fmt.Errorf("%s: %w", l.place, err)
	}
	return notSentError{fault.Unavailable.Errorf("cannot reach %s for %s: %w", x.to, x.method, last)}
}

// describe says where an error happened. A handler's own words stay as they
// are, because they may be shown to whoever asked.
func describe(x exchange, l *link, err error) error {
	if f, ok := errors.AsType[*failure](err); err == nil || ok && f.Refusal == "" {
		return err
	}
	return fmt.Errorf("calling %s on %s: %w", x.method, l.place, err)
}

func (c *Client) findLeader(ctx context.Context, to Target) exchange {
	return exchange{method: "greeting", to: to, repeatable: true, try: func(l *link, header http.Header) error {
		if _, err := l.greet(ctx, header); err != nil {
			return notSentError{err}
		}
		return nil
	}}
}

// broken is the error of a request that got no answer, and may have run.
func broken(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return fault.Unavailable.Errorf("no answer came: %w", err)
}
