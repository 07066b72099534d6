package usage

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/survey"
)

const (
	// A rate is the mean since the oldest of these samples: about a minute.
	samples     = 6
	sampleEvery = 10 * time.Second
	// savePrecision is how far the last use in the file may trail the true one.
	savePrecision = time.Minute
)

// Host is what this node has applied of the host's own state.
type Host interface {
	Nodes() []string
	Namespaces() []survey.Namespace
	Home(namespace string) (node string, present bool)
}

// Counter counts one node's requests. It keeps an entry only for a namespace that
// its cluster has or points to, so no client can make it grow. It is safe for
// concurrent use.
type Counter struct {
	host     Host
	registry Registry
	now      func() time.Time
	// unsaved holds a token while the file lacks something that matters.
	unsaved chan struct{}

	mu sync.RWMutex
	// served has the namespaces that this cluster serves, left what they had when
	// they moved away, and oldAddresses the requests that came for them afterwards.
	served, left, oldAddresses map[string]*count
	// oldAddressesSince is when the last namespace left, or counting began.
	oldAddressesSince time.Time
	members           []string
	// sampledAt is a ring, as each count's sampled is, whose oldest is at next.
	sampledAt [samples]time.Time
	next      int
}

// count is one namespace's. Its times are in Unix nanoseconds, and 0 for never.
type count struct {
	total           atomic.Uint64
	last, saveAfter atomic.Int64

	// These are guarded by Counter.mu.
	sampled     [samples]uint64
	since       time.Time
	incarnation string
}

// NewCounter returns a counter that has seen nothing.
func NewCounter(host Host, registry Registry, now func() time.Time) *Counter {
	c := &Counter{
		host: host, registry: registry, now: now, unsaved: make(chan struct{}, 1), oldAddressesSince: now(),
		served: map[string]*count{}, left: map[string]*count{}, oldAddresses: map[string]*count{},
	}
	for i := range c.sampledAt {
		c.sampledAt[i] = c.oldAddressesSince
	}
	return c
}

// Used counts a request that this node serves. It is on the path of every request.
func (c *Counter) Used(namespace string, at time.Time) {
	c.mu.RLock()
	known := c.served[namespace]
	c.mu.RUnlock()
	if known == nil {
		if !c.serves(namespace) {
			return
		}
		known = c.add(c.served, namespace, at)
	}
	c.note(known, at)
}

// OldAddressUsed counts a client's request for a namespace that this cluster points to.
func (c *Counter) OldAddressUsed(namespace string) {
	c.mu.RLock()
	known := c.oldAddresses[namespace]
	c.mu.RUnlock()
	if known == nil {
		known = c.add(c.oldAddresses, namespace, time.Time{})
	}
	c.note(known, c.now())
}

func (c *Counter) add(table map[string]*count, namespace string, since time.Time) *count {
	c.mu.Lock()
	defer c.mu.Unlock()
	if table[namespace] == nil {
		// The name may be part of a request's larger string, which it would keep alive.
		table[strings.Clone(namespace)] = &count{since: since}
	}
	return table[namespace]
}

func (c *Counter) note(of *count, at time.Time) {
	nanos := at.UnixNano()
	of.total.Add(1)
	of.last.Store(nanos)
	if nanos > of.saveAfter.Load() {
		of.saveAfter.Store(nanos + int64(savePrecision))
		c.markUnsaved()
	}
}

func (c *Counter) markUnsaved() {
	select {
	case c.unsaved <- struct{}{}:
	default:
	}
}

func (c *Counter) serves(namespace string) bool {
	_, present := c.host.Home(namespace)
	return present && c.registry.Get(namespace).Role() == custody.RoleServing
}

// Removed is told that the host no longer has a namespace, before its name can
// be used again: the next one of that name must not inherit its use.
func (c *Counter) Removed(namespace string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(namespace)
}

func (c *Counter) remove(namespace string) {
	had := c.served[namespace]
	delete(c.served, namespace)
	if r := c.registry.Get(namespace); len(r.Pointers) > 0 && !r.Reused && r.Tenure == nil {
		c.oldAddressesSince = c.now()
		if had != nil && had.last.Load() != 0 {
			had.incarnation = r.Pointers[len(r.Pointers)-1].Incarnation
			c.left[namespace] = had
		}
	} else if had == nil {
		return
	}
	c.markUnsaved()
}

// refresh follows the namespaces and the members that have come and gone.
func (c *Counter) refresh() {
	members := c.host.Nodes()
	if !c.registry.Trusted("") || len(members) == 0 {
		return
	}
	namespaces, now := c.host.Namespaces(), c.now()
	c.mu.RLock()
	gone := slices.DeleteFunc(slices.Collect(maps.Keys(c.served)), c.serves)
	namespaces = slices.DeleteFunc(namespaces, func(n survey.Namespace) bool { return c.served[n.Name] != nil })
	c.mu.RUnlock()

	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range gone {
		if c.served[name] != nil && !c.serves(name) {
			c.remove(name)
		}
	}
	for _, n := range namespaces {
		if c.served[n.Name] == nil && c.serves(n.Name) {
			c.served[n.Name] = &count{since: now}
			c.markUnsaved()
		}
	}
	if slices.ContainsFunc(c.members, func(node string) bool { return !slices.Contains(members, node) }) {
		// What that node counted has gone with it.
		c.oldAddressesSince = now
		for _, of := range c.served {
			of.since = now
		}
	}
	if members = slices.Sorted(slices.Values(members)); !slices.Equal(c.members, members) {
		c.members = members
		c.markUnsaved()
	}
}

func (c *Counter) sample() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, table := range []map[string]*count{c.served, c.left, c.oldAddresses} {
		for _, of := range table {
			of.sampled[c.next] = of.total.Load()
		}
	}
	c.sampledAt[c.next], c.next = c.now(), (c.next+1)%samples
}

// Entry is what one node knows of the requests for one namespace.
type Entry struct {
	Namespace string `json:"namespace"`
	// Left is its incarnation if it has moved away, and the entry is from before.
	Left string `json:"left,omitempty"`
	// Rate is in requests a second.
	Rate float64   `json:"rate,omitempty"`
	Last time.Time `json:"last,omitzero"`
	// Since is the time from which this node has missed no request.
	Since time.Time `json:"since,omitzero"`
}

// entries returns those of a table, or one namespace's. The caller holds c.mu.
func (c *Counter) entries(table map[string]*count, only string) (entries []Entry) {
	window := max(c.now().Sub(c.sampledAt[c.next]), time.Second)
	for namespace, of := range table {
		if only != "" && namespace != only {
			continue
		}
		entry := Entry{Namespace: namespace, Left: of.incarnation, Since: of.since, Rate: float64(of.total.Load()-of.sampled[c.next]) / window.Seconds()}
		if last := of.last.Load(); last != 0 {
			entry.Last = time.Unix(0, last).UTC()
		}
		entries = append(entries, entry)
	}
	return entries
}
