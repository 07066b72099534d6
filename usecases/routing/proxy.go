package routing

import (
	"context"
	"strings"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/usecases/gate"
	"github.com/droverdb/drover/usecases/locator"
)

// maxNames bounds the lookups that one call can ask of a proxy.
const maxNames = 64

// Proxy routes the calls that reach a front proxy. It is safe for concurrent use.
type Proxy struct {
	locator  Locator
	defaults Defaults
}

// Defaults names the cluster for calls of no known namespace. It is asked for each of them.
type Defaults interface{ DefaultCluster() string }

type fixedDefault string

func (f fixedDefault) DefaultCluster() string { return string(f) }

// NewProxy returns a router that sends calls of no known namespace to defaultCluster.
func NewProxy(locator Locator, defaultCluster string) *Proxy {
	return NewProxyWithDefaults(locator, fixedDefault(defaultCluster))
}

// NewProxyWithDefaults is NewProxy for a default cluster that may change.
func NewProxyWithDefaults(locator Locator, defaults Defaults) *Proxy {
	return &Proxy{locator: locator, defaults: defaults}
}

// Route always forwards. It fails with fault.Conflict if the call has no single
// owner, and with fault.Unavailable if that cannot be known.
func (p *Proxy) Route(ctx context.Context, call Call) (gate.Decision, error) {
	if call.Rule == gate.Creating || call.Rule == gate.Lifecycle {
		p.Forget(call) // Who has the name is about to change, or may have changed.
	}
	if call.Cluster != "" {
		return forwardToNamed(ctx, p.locator, call)
	}
	if len(call.Namespaces) > maxNames {
		return gate.Decision{}, fault.Conflict.Errorf("the request names %d namespaces, and the proxy takes %d at most: split it, or send it to their cluster", len(call.Namespaces), maxNames)
	}
	claims := gate.Claims{}
	for _, subject := range subjects(call) {
		// A customer's credential says whose namespace is meant. An operator gives only a name.
		subject.Strict = call.Destructive && call.Global()
		switch location, err := p.locator.Locate(ctx, subject); {
		case err == nil:
			claims[location.Namespace] = location.Claim
		case fault.KindOf(err) != fault.NotFound:
			return gate.Decision{}, withChoices(call, subject, err)
		}
	}
	if len(claims) == 0 {
		return forwardTo(p.defaults.DefaultCluster()), nil
	}
	decision, ok := forwardAll(claims)
	if !ok {
		return gate.Decision{}, fault.Conflict.Errorf("the request names namespaces of several clusters: send one request for each namespace")
	}
	return decision, nil
}

// withChoices tells an operator, and no customer, which clusters have a name, or may have it.
func withChoices(call Call, subject locator.Subject, err error) error {
	if owners := locator.Owners(err); call.Global() && len(owners) > 0 {
		return fault.Conflict.Errorf("clusters %s each have a namespace named %s: add ?cluster=NAME, use one of its API keys, or send the request to its cluster",
			strings.Join(owners, " and "), subject.Namespace)
	}
	if silent := locator.Silent(err); len(silent) > 0 {
		return fault.Unavailable.Errorf("it is not known which clusters have a namespace named %s, because %s did not answer or has no leader; nothing was applied: add ?cluster=NAME to a REST request, or send the request to its cluster's own address",
			subject.Namespace, strings.Join(silent, " and "))
	}
	return err
}

// Reroute locates again, after the owner in failed could not be dialled.
func (p *Proxy) Reroute(ctx context.Context, call Call, failed gate.Decision) (gate.Decision, bool) {
	p.Forget(call)
	decision, err := p.Route(ctx, call)
	return decision, err == nil && decision.To.Cluster != failed.To.Cluster
}

// Forget drops what was cached for a call that turned out misdirected.
func (p *Proxy) Forget(call Call) {
	for _, subject := range subjects(call) {
		p.locator.Forget(subject)
	}
}

func subjects(call Call) []locator.Subject {
	if !call.Global() {
		return []locator.Subject{call.Caller}
	}
	subjects := make([]locator.Subject, len(call.Namespaces))
	for i, namespace := range call.Namespaces {
		subjects[i].Namespace = namespace
	}
	return subjects
}
