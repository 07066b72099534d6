package harness

import (
	"context"
	"net"
	"sync"
	"time"
)

// Link relays the connections that one cluster makes to another's peer
// listeners. Traffic inside a cluster, and from proxies, does not pass it.
type Link struct {
	// entrances maps a peer listener's address to the relay in front of it.
	entrances map[string]net.Listener
	stop      context.CancelFunc
	running   sync.WaitGroup

	mu       sync.Mutex
	changed  *sync.Cond
	open     map[net.Conn]struct{}
	sent     int64
	received int64
	delay    time.Duration
	cut      bool
	stalled  bool
	// cutAt and corruptAt are positions in the count of bytes sent; 0 is never.
	cutAt     int64
	corruptAt int64
}

// Link returns the relay for connections from one cluster to another. The Spec
// must have Links set.
func (f *Fleet) Link(from, to string) *Link {
	link, ok := f.links[[2]string{from, to}]
	if !ok {
		panic("the fleet has no link from " + from + " to " + to + ": set Links in its spec")
	}
	return link
}

func (f *Fleet) openLinks(ctx context.Context) error {
	f.links = map[[2]string]*Link{}
	for _, from := range f.Clusters {
		for _, to := range f.Clusters {
			if from == to {
				continue
			}
			link, life := newLink(context.WithoutCancel(ctx))
			f.links[[2]string{from.Name, to.Name}] = link
			for _, node := range to.seated {
				entrance, err := f.Listen(ctx)
				if err != nil {
					return err
				}
				link.relay(life, entrance, node.PeerAddr)
			}
		}
	}
	return nil
}

func newLink(ctx context.Context) (*Link, context.Context) {
	l := &Link{entrances: map[string]net.Listener{}, open: map[net.Conn]struct{}{}}
	l.changed = sync.NewCond(&l.mu)
	ctx, l.stop = context.WithCancel(ctx)
	return l, ctx
}

// Sent counts the bytes that have gone towards the listeners.
func (l *Link) Sent() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sent
}

// Received counts the bytes that have come back from the listeners.
func (l *Link) Received() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.received
}

// Cut closes every connection, and each new one, until Heal.
func (l *Link) Cut() { l.change(func() { l.cut = true }) }

// CutAfter cuts the link once n more bytes have been sent; n is at least 1.
func (l *Link) CutAfter(n int64) { l.change(func() { l.cutAt = l.sent + n }) }

// IsCut reports whether the link is cut now.
func (l *Link) IsCut() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cut
}

// Stall keeps connections open but lets nothing through, until Heal.
func (l *Link) Stall() { l.change(func() { l.stalled = true }) }

// Delay holds all data for d in each direction, so a round trip costs twice d.
func (l *Link) Delay(d time.Duration) { l.change(func() { l.delay = d }) }

// CorruptAfter inverts one byte: the nth that is sent from now, counted from 1.
func (l *Link) CorruptAfter(n int64) { l.change(func() { l.corruptAt = l.sent + n }) }

// Heal ends every fault, and calls off those that have not happened yet.
func (l *Link) Heal() {
	l.change(func() { l.cut, l.stalled, l.delay, l.cutAt, l.corruptAt = false, false, 0, 0, 0 })
}

func (l *Link) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
	if l.cut {
		for conn := range l.open {
			_ = conn.Close()
		}
	}
	l.changed.Broadcast()
}

func (l *Link) close() {
	l.stop()
	for _, entrance := range l.entrances {
		_ = entrance.Close()
	}
	l.Cut()
	l.running.Wait()
}

func (l *Link) relay(ctx context.Context, entrance net.Listener, target string) {
	l.entrances[target] = entrance
	l.running.Go(func() {
		for {
			caller, err := entrance.Accept()
			if err != nil {
				return
			}
			l.running.Go(func() { l.carry(ctx, caller, target) })
		}
	})
}

func (l *Link) carry(ctx context.Context, caller net.Conn, target string) {
	defer caller.Close()
	listener, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer listener.Close()
	l.change(func() { l.open[caller], l.open[listener] = struct{}{}, struct{}{} })
	defer l.change(func() { delete(l.open, caller); delete(l.open, listener) })

	var directions sync.WaitGroup
	directions.Go(func() { l.pump(caller, listener, true) })
	directions.Go(func() { l.pump(listener, caller, false) })
	directions.Wait()
}

// pump reads ahead of what it writes, so that a delay adds latency and does not
// limit the rate. When either end closes, both are closed.
func (l *Link) pump(from, to net.Conn, sending bool) {
	type chunk struct {
		data []byte
		read time.Time
	}
	chunks := make(chan chunk, 256)
	l.running.Go(func() {
		defer close(chunks)
		buffer := make([]byte, 64<<10)
		for {
			n, err := from.Read(buffer)
			if n > 0 {
				chunks <- chunk{data: append([]byte(nil), buffer[:n]...), read: time.Now()}
			}
			if err != nil {
				return
			}
		}
	})
	for c := range chunks {
		data, delay, thenCut := l.pass(c.data, sending)
		time.Sleep(time.Until(c.read.Add(delay)))
		if _, err := to.Write(data); err != nil {
			_ = from.Close()
		}
		if thenCut {
			l.Cut()
		}
	}
	_ = to.Close()
}

// pass applies the faults to data and counts what is let through.
func (l *Link) pass(data []byte, sending bool) (passed []byte, delay time.Duration, thenCut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for l.stalled && !l.cut {
		l.changed.Wait()
	}
	if l.cut {
		return nil, 0, false
	}
	if !sending {
		l.received += int64(len(data))
		return data, l.delay, false
	}
	if left := l.cutAt - l.sent; l.cutAt != 0 && left <= int64(len(data)) {
		data, thenCut, l.cutAt = data[:left], true, 0
	}
	if at := l.corruptAt - l.sent; at > 0 && at <= int64(len(data)) {
		data[at-1] ^= 0xff
	}
	l.sent += int64(len(data))
	return data, l.delay, thenCut
}
