package namespacecleanup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/droverdb/drover/entities/deletion"
)

const (
	// settleGap spaces the writes that no deletion waits for, so that a mass
	// deletion makes a few a second and not a few for each namespace.
	settleGap = 500 * time.Millisecond
	// keptPages bounds the receipts, whatever the retention.
	keptPages = 32
)

// Journal is where the ledger is replicated.
type Journal struct {
	Pages         Table[deletion.Page]
	Confirmations Table[deletion.Confirmation]
	// Changed returns a channel that is closed at the next change.
	Changed func() <-chan struct{}
}

// Ledger is the cluster's record of its deletions. The leader writes the pages,
// and each node its own confirmation, so writers do not compete.
type Ledger struct {
	journal   Journal
	cluster   Cluster
	retention time.Duration
	reason    func(namespace string) deletion.Reason

	// pen admits one writer of pages, who writes for all that wait.
	pen lane
	// behind says that the last settle failed.
	behind atomic.Bool

	mu       sync.Mutex
	unopened map[deletion.Mark]deletion.Line
	ends     map[deletion.Mark]int64
	setbacks map[deletion.Mark]deletion.Setback
}

// NewLedger returns a ledger that keeps receipts for the retention. reason says
// why a namespace that is marked now is being removed.
func NewLedger(journal Journal, cluster Cluster, retention time.Duration, reason func(namespace string) deletion.Reason) *Ledger {
	return &Ledger{
		journal: journal, cluster: cluster, retention: retention, reason: reason,
		pen:      newLane(1),
		unopened: map[deletion.Mark]deletion.Line{},
		ends:     map[deletion.Mark]int64{},
		setbacks: map[deletion.Mark]deletion.Setback{},
	}
}

func (l *Ledger) accounts() []deletion.Account {
	return deletion.Accounts(l.journal.Pages.List(), l.journal.Confirmations.List(), l.cluster.Nodes())
}

func pageKey(number uint64) string { return fmt.Sprintf("%012d", number) }

// open returns once the deletion has a durable line. may is asked before each write.
func (l *Ledger) open(ctx context.Context, mark deletion.Mark, contents deletion.Contents, may func(context.Context) error) error {
	line := deletion.Line{Mark: mark, Reason: l.reason(mark.Namespace), Contents: contents, Started: time.Now().UnixMilli()}
	l.locked(func() { l.unopened[mark] = line })
	defer l.locked(func() { delete(l.unopened, mark) })

	return l.pen.take(ctx, 1, func() error {
		for {
			var waiting []deletion.Line
			l.locked(func() {
				if _, ok := l.unopened[mark]; ok {
					waiting = slices.Collect(maps.Values(l.unopened))
				}
			})
			if waiting == nil {
				return nil
			}
			if err := may(ctx); err != nil {
				return err
			}
			written, err := l.append(ctx, waiting)
			if err != nil {
				return err
			}
			l.locked(func() {
				for _, mark := range written {
					delete(l.unopened, mark)
				}
			})
		}
	})
}

// append puts as many lines as fit on the last page, and returns the marks of
// those that are now on any page.
func (l *Ledger) append(ctx context.Context, lines []deletion.Line) ([]deletion.Mark, error) {
	pages := l.journal.Pages.List()
	var written []deletion.Mark
	lines = slices.DeleteFunc(lines, func(line deletion.Line) bool {
		known := slices.ContainsFunc(pages, func(p deletion.Page) bool { return p.Has(line.Mark) })
		if known {
			written = append(written, line.Mark)
		}
		return known
	})
	if len(lines) == 0 {
		return written, nil
	}
	nodes := l.cluster.Nodes()
	if len(nodes) == 0 {
		return nil, fmt.Errorf("list the nodes that must sweep: the cluster reports no members")
	}
	var number uint64
	if len(pages) > 0 {
		last := pages[len(pages)-1]
		if number = last.Number; last.Full() {
			number++
		}
	}
	page, err := l.journal.Pages.Update(ctx, pageKey(number), func(page *deletion.Page) error {
		page.Number = number
		for _, line := range lines {
			page.Add(line, nodes)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, line := range page.Lines {
		written = append(written, line.Mark)
	}
	return written, nil
}

func (l *Ledger) noteEnd(mark deletion.Mark) {
	l.locked(func() { l.ends[mark] = time.Now().UnixMilli() })
}

func (l *Ledger) noteSetback(mark deletion.Mark, setback deletion.Setback) {
	l.locked(func() { l.setbacks[mark] = setback })
}

// settle writes down setbacks, closes the lines of namespaces that are gone,
// whichever leader removed them, and drops receipts that have expired.
func (l *Ledger) settle(ctx context.Context, marked func(deletion.Mark) bool, may func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	defer func() { l.behind.Store(err != nil) }()

	return l.pen.take(ctx, 1, func() error {
		pages := l.journal.Pages.List()
		r := l.newRevision(pages, marked)
		for i, page := range pages {
			lines := r.apply(page.Lines)
			// The last page stays even when empty: it keeps IDs rising.
			drop := len(lines) == 0 && i < len(pages)-1
			if !drop && slices.Equal(lines, page.Lines) {
				continue
			}
			if err := may(ctx); err != nil {
				return err
			}
			if err := l.revise(ctx, page.Number, r, drop); err != nil {
				return fmt.Errorf("update page %d of the deletion ledger: %w", page.Number, err)
			}
		}
		l.locked(func() {
			maps.DeleteFunc(l.ends, func(mark deletion.Mark, _ int64) bool { return r.ends[mark] != 0 })
			maps.DeleteFunc(l.setbacks, func(mark deletion.Mark, s deletion.Setback) bool { return r.setbacks[mark] == s })
		})
		return nil
	})
}

func (l *Ledger) revise(ctx context.Context, number uint64, r revision, drop bool) error {
	if drop {
		return l.journal.Pages.Delete(ctx, pageKey(number), func(p deletion.Page) bool { return len(r.apply(p.Lines)) == 0 })
	}
	_, err := l.journal.Pages.Update(ctx, pageKey(number), func(p *deletion.Page) error {
		p.Lines = r.apply(p.Lines)
		return nil
	})
	return err
}

// revision is what one settle changes.
type revision struct {
	ends     map[deletion.Mark]int64
	setbacks map[deletion.Mark]deletion.Setback
	expired  map[uint64]bool
}

func (l *Ledger) newRevision(pages []deletion.Page, marked func(deletion.Mark) bool) revision {
	r := revision{expired: map[uint64]bool{}}
	l.locked(func() { r.ends, r.setbacks = maps.Clone(l.ends), maps.Clone(l.setbacks) })
	var crowdedOut uint64
	if len(pages) > keptPages {
		crowdedOut = pages[len(pages)-keptPages].Number * deletion.PageSize
	}
	now := time.Now()
	for _, a := range deletion.Accounts(pages, l.journal.Confirmations.List(), l.cluster.Nodes()) {
		switch {
		case a.Finished == 0 && r.ends[a.Mark] == 0 && !marked(a.Mark):
			r.ends[a.Mark] = now.UnixMilli()
		case a.Settled() && (a.ID <= crowdedOut || now.After(a.Expiry(l.retention))):
			r.expired[a.ID] = true
		}
	}
	return r
}

func (r revision) apply(lines []deletion.Line) []deletion.Line {
	var revised []deletion.Line
	for _, line := range lines {
		if r.expired[line.ID] {
			continue
		}
		if setback, ok := r.setbacks[line.Mark]; ok && line.Finished == 0 {
			line.Setback = setback
		}
		if end := r.ends[line.Mark]; end != 0 && line.Finished == 0 {
			line.Finished, line.Setback = end, deletion.Setback{}
		}
		revised = append(revised, line)
	}
	return revised
}

func (l *Ledger) locked(work func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	work()
}
