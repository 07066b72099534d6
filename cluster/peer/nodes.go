package peer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/fanout"
)

// NodeInfo is what one listener says of itself, or why it does not answer.
type NodeInfo struct {
	// Address is the URL from the settings, with the IP address after a name.
	Address string
	// Node is the name last heard at this address. It is empty if none was.
	Node string
	// Err is nil if the listener answered just now.
	Err error
}

// Nodes asks every listener of a cluster, in the order of the settings. It
// returns nothing for a cluster that is not in them.
func (c *Client) Nodes(ctx context.Context, cluster string) []NodeInfo {
	d, err := c.directory(cluster)
	if err != nil {
		return nil
	}
	s := search{began: time.Now()}
	interrupted := d.await(ctx, func() time.Duration { return d.explore(s) })
	infos, links := d.list(cmp.Or(interrupted, errSilent))

	greeted := fanout.Ask(ctx, links, 0, func(ctx context.Context, l *link) (g greeting, _ error) {
		if l == nil {
			return g, nil
		}
		return g, contain(c.config, func() error {
			_, err := l.greet(ctx, c.header(l.place))
			d.learn(l, Node(l.place), err)
			return err
		})
	})
	for i, reply := range greeted {
		infos[i].Err = cmp.Or(infos[i].Err, reply.Err)
	}
	return infos
}

// list returns the listeners, each with its link if that is live. A listener
// that is dead for no known reason gets the error unexplained.
func (d *directory) list(unexplained error) (infos []NodeInfo, links []*link) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.entries {
		if len(e.listeners) == 0 {
			infos = append(infos, NodeInfo{Address: e.address.String(), Err: cmp.Or(e.lookup.err, unexplained)})
			links = append(links, nil)
		}
		for _, l := range e.distinct() {
			info, live := NodeInfo{Address: e.describe(l)}, l.link
			if l.link != nil {
				info.Node = l.link.place.Node
			}
			if !live.live() {
				info.Err, live = cmp.Or(l.dial.err, unexplained), nil
			}
			infos, links = append(infos, info), append(links, live)
		}
	}
	return infos, links
}

// distinct keeps the listeners of one IP family, the one in which more answer.
// A name with both families would otherwise show each node twice, or show a
// dead second address for each node that listens on one.
func (e *entry) distinct() []*listener {
	lead := 0
	for _, l := range e.listeners {
		if l.link.live() && l.at.Addr().Is4() {
			lead++
		} else if l.link.live() {
			lead--
		}
	}
	kept := slices.DeleteFunc(slices.Clone(e.listeners), func(l *listener) bool { return l.at.Addr().Is4() != (lead >= 0) })
	if len(kept) == 0 {
		return e.listeners
	}
	return kept
}
