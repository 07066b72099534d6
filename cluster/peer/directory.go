package peer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/fault"
)

type lookupFunc func(ctx context.Context, network, host string) ([]netip.Addr, error)

var errClosed = errors.New("the peer client is closed")

// directory is what a client knows of one cluster: which address is which
// node, which addresses are dead, and who leads.
type directory struct {
	client *Client

	mu      sync.Mutex
	entries []*entry
	leader  string
	// changed is closed, and replaced, when a lookup or a dial ends, or the entries change.
	changed chan struct{}
}

// entry is one address of the settings, and the listeners that it stands for.
type entry struct {
	address   Address
	isName    bool
	lookup    probe
	listeners []*listener
	// removed says that the settings no longer have it.
	removed bool
}

// listener is one IP address and port.
type listener struct {
	at   netip.AddrPort
	dial probe
	// link is the latest one made. It may have died since.
	link *link
}

// probe is a lookup or a dial, shared by all who wait for it.
type probe struct {
	running        bool
	started, ended time.Time
	// err is the last outcome, and silent says that it was long in coming.
	err    error
	silent bool
}

// search is one caller's look for a node.
type search struct {
	began time.Time
	// optional says that the caller has another node to go to.
	optional bool
}

func (d *directory) add(address Address) {
	e := &entry{address: address, isName: true}
	if ip, err := netip.ParseAddr(address.Host); err == nil {
		e.isName, e.listeners = false, []*listener{{at: netip.AddrPortFrom(ip, address.Port)}}
	}
	d.entries = append(d.entries, e)
}

// pick returns a live link for the target that has not been tried. It touches
// the network only if the node that it wants has none.
func (d *directory) pick(ctx context.Context, to Target, tried []*link) (picked *link, err error) {
	s := search{began: time.Now()}
	err = d.await(ctx, func() time.Duration {
		var wanted bool
		if picked, wanted = d.choose(to, tried); wanted {
			return 0
		}
		s.optional = picked != nil
		return d.explore(s)
	})
	if err != nil {
		return nil, err
	}
	if picked == nil {
		return nil, d.explain(to)
	}
	return picked, nil
}

// await calls look, under the lock, at every change until it returns no wait.
func (d *directory) await(ctx context.Context, look func() time.Duration) error {
	for ctx.Err() == nil {
		d.mu.Lock()
		wait, changed := look(), d.changed
		d.mu.Unlock()
		if wait <= 0 {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// choose returns the link that the target wants, or else one that it accepts.
func (d *directory) choose(to Target, tried []*link) (chosen *link, wanted bool) {
	node := to.place.Node
	if to.kind == toLeader {
		node = d.leader
	}
	for _, e := range d.entries {
		for _, l := range e.listeners {
			if !l.link.live() || slices.Contains(tried, l.link) {
				continue
			}
			if node == "" || l.link.place.Node == node {
				return l.link, true
			}
			if chosen == nil && to.kind != toNode {
				chosen = l.link
			}
		}
	}
	return chosen, false
}

// explore looks up every name and dials every address that has no live link,
// once for each search. It returns how long the search should wait for them.
func (d *directory) explore(s search) (wait time.Duration) {
	for _, e := range d.entries {
		if e.isName {
			wait = max(wait, d.run(&e.lookup, s, func(ctx context.Context) error { return d.resolve(ctx, e) }))
		}
		for _, l := range e.listeners {
			if l.dial.err == nil && !l.dial.running && l.link.fellSilent() {
				l.dial = probe{ended: l.link.pingDue(), err: errSilent, silent: true}
			}
			if !l.link.live() {
				wait = max(wait, d.run(&l.dial, s, func(ctx context.Context) error { return d.connect(ctx, e, l) }))
			}
		}
	}
	return wait
}

// run starts a probe if it is due, and returns how long it is worth waiting for.
func (d *directory) run(p *probe, s search, work func(context.Context) error) time.Duration {
	waits := d.client.config.waits
	resting := s.optional && time.Since(p.ended) < waits.rest
	if !p.running && p.ended.Before(s.began) && !resting {
		p.started = time.Now()
		if p.running = d.client.spawn(work, func(err error) { d.finish(p, err) }); !p.running {
			p.err = errClosed
		}
	}
	switch {
	case !p.running, p.err != nil && s.optional:
		return 0
	case p.silent && p.started.Sub(p.ended) < waits.remember:
		return time.Until(p.started.Add(waits.glance))
	default:
		return waits.dial
	}
}

func (d *directory) finish(p *probe, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	p.running, p.ended, p.err = false, time.Now(), err
	p.silent = err != nil && p.ended.Sub(p.started) > d.client.config.waits.dial/2
	d.announce()
}

// announce wakes those who wait. The caller holds the lock.
func (d *directory) announce() {
	close(d.changed)
	d.changed = make(chan struct{})
}

func (d *directory) resolve(ctx context.Context, e *entry) error {
	ctx, cancel := context.WithTimeout(ctx, d.client.config.waits.dial)
	defer cancel()
	ips, err := d.client.config.lookup(ctx, "ip", e.address.Host)
	if err != nil {
		return err
	}
	var found []netip.AddrPort
	for _, ip := range ips[:min(len(ips), maxResolved)] {
		found = append(found, netip.AddrPortFrom(ip.Unmap(), e.address.Port))
	}
	slices.SortFunc(found, netip.AddrPort.Compare)

	d.mu.Lock()
	defer d.mu.Unlock()
	// A node that still answers is kept: Kubernetes unlists pods that are not ready.
	e.listeners = slices.DeleteFunc(e.listeners, func(l *listener) bool {
		gone := !l.link.live() && !l.dial.running && !slices.Contains(found, l.at)
		if gone {
			l.link.retire()
		}
		return gone
	})
	for _, at := range found {
		if !slices.ContainsFunc(e.listeners, func(l *listener) bool { return l.at == at }) {
			e.listeners = append(e.listeners, &listener{at: at})
		}
	}
	return nil
}

func (d *directory) connect(ctx context.Context, e *entry, l *listener) error {
	made, g, err := newLink(ctx, d.client, e.address, l.at)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if e.removed {
		made.retire()
		return errRemoved
	}
	l.link.retire()
	l.link, d.leader = made, cmp.Or(d.leader, g.Leader)
	return nil
}

func (d *directory) setLeader(node string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.leader = node
}

// learn takes note of an answer, and says whether it was "ask another node".
func (d *directory) learn(l *link, to Target, err error) (misdirected bool) {
	f, ok := errors.AsType[*failure](err)
	switch {
	case ok && f.Refusal == refusedWrongNode:
		l.retire()
		return true
	case ok && f.Kind == fault.NotLeader && to.kind == toLeader:
		d.setLeader(f.Leader)
		return true
	default:
		return false
	}
}

// explain says what was found in place of the target.
func (d *directory) explain(to Target) error {
	const shown = 4
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.entries) == 0 {
		return errRemoved
	}
	var problems, answering []string
	for _, e := range d.entries {
		if e.lookup.err != nil {
			problems = append(problems, fmt.Sprintf("%s: %v", e.address, e.lookup.err))
		}
		for _, l := range e.listeners {
			switch {
			case l.link.live():
				answering = append(answering, l.link.place.Node)
			case l.dial.err == nil:
			case l.link != nil && l.link.place == to.place:
				return fmt.Errorf("%s: %s", e.describe(l), l.dial.err.Error())
			default:
				problems = append(problems, fmt.Sprintf("%s: %v", e.describe(l), l.dial.err))
			}
		}
	}
	if len(problems) > shown {
		problems = append(problems[:shown], fmt.Sprintf("and %d more", len(problems)-shown))
	}
	if len(answering) > 0 {
		problems = append(problems, "the nodes that answer are "+strings.Join(answering, ", "))
	}
	return errors.New(cmp.Or(strings.Join(problems, "; "), "the connection was lost"))
}

func (e *entry) describe(l *listener) string {
	if e.isName {
		return fmt.Sprintf("%s (%s)", e.address, l.at.Addr())
	}
	return e.address.String()
}
