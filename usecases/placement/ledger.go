package placement

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/droverdb/drover/entities/fault"
)

const (
	// bookKey is stored: never change it.
	bookKey   = "book"
	tagLength = 6
)

// Ledger is this cluster's Branch. It works on any of its nodes.
type Ledger struct {
	journal Journal
	started func() bool
	turn    atomic.Uint64
}

// NewLedger returns the ledger that a journal holds. started reports whether this
// node has read the journal from a leader since it began to run.
func NewLedger(journal Journal, started func() bool) *Ledger {
	return &Ledger{journal: journal, started: started}
}

func (l *Ledger) book() Book {
	book, _ := l.journal.Get(bookKey)
	return book
}

// Start implements Branch. The Service has checked the request against the fleet.
func (l *Ledger) Start(ctx context.Context, request Request) (Operation, error) {
	o := Operation{Request: request, Tag: strings.ToLower(rand.Text()[:tagLength]), Phase: Running, CreatedAt: time.Now().UTC()}
	if o.Name == "" {
		o.Name = generatedName(request, o.Tag)
	}
	return l.update(ctx, o.Name, func(b *Book) error { return b.start(o) })
}

// Operations implements Branch.
func (l *Ledger) Operations(context.Context) ([]Operation, error) {
	if !l.started() {
		return nil, fault.Unavailable.Errorf("the node that was asked is still starting")
	}
	return l.book().Operations, nil
}

// Cancel implements Branch.
func (l *Ledger) Cancel(ctx context.Context, name string) (Operation, error) {
	return l.update(ctx, name, func(b *Book) error { return b.cancel(name) })
}

// Undo implements Branch.
func (l *Ledger) Undo(ctx context.Context, node string) error {
	_, err := l.journal.Update(ctx, bookKey, func(b *Book) error { return b.undo(node) })
	return err
}

func (l *Ledger) update(ctx context.Context, name string, change func(*Book) error) (Operation, error) {
	book, err := l.journal.Update(ctx, bookKey, change)
	if err != nil {
		return Operation{}, err
	}
	if o := book.operation(name); o != nil {
		return *o, nil
	}
	return Operation{}, fault.NotFound.Errorf("there is no drain or rebalance %s", name)
}

// ClusterDrained reports whether the whole cluster takes no new namespace.
func (l *Ledger) ClusterDrained() bool { return l.book().ClusterDrained }

// Drained reports whether a node takes no new namespace.
func (l *Ledger) Drained(node string) bool {
	book := l.book()
	return book.ClusterDrained || slices.Contains(book.DrainedNodes, node)
}

// Cordoned reports whether anything at all is drained.
func (l *Ledger) Cordoned() bool {
	book := l.book()
	return book.ClusterDrained || len(book.DrainedNodes) > 0
}

// Home returns the home node for a namespace: the one wanted, or with none
// wanted each of the candidates that is not drained in turn.
func (l *Ledger) Home(wanted string, candidates []string) (string, error) {
	open := slices.DeleteFunc(slices.Clone(candidates), l.Drained)
	switch {
	case l.ClusterDrained():
		return "", fault.Invalid.Errorf("this cluster is drained and takes no namespace: use another cluster, or run `drover drain --undo --cluster NAME`")
	case wanted != "" && l.Drained(wanted):
		return "", fault.Invalid.Errorf("home_node %s is drained and takes no namespace: choose another, or run `drover drain --undo %[1]s`", wanted)
	case wanted != "":
		return wanted, nil
	case len(open) == 0:
		return "", fault.Invalid.Errorf("every node is drained: add a node, or run `drover drain --undo NODE`")
	}
	return open[l.turn.Add(1)%uint64(len(open))], nil
}
