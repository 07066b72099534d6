package journal_test

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/droverdb/drover/cluster/journal"
)

var (
	errExists = errors.New("the entry exists")
	errLost   = errors.New("the answer was lost")
)

// raft is a log of create-if-absent entries, shared by the nodes of a test.
type raft struct {
	mu      sync.Mutex
	index   uint64
	entries []journal.Entry
}

func (r *raft) create(id string, payload []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.entries, func(e journal.Entry) bool { return e.ID == id }) {
		return errExists
	}
	r.index++
	r.entries = append(r.entries, journal.Entry{ID: id, Index: r.index, Payload: payload})
	return nil
}

func (r *raft) ids() (ids []string) {
	for _, entry := range r.Entries() {
		ids = append(ids, entry.ID)
	}
	return ids
}

func (r *raft) Entries() []journal.Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries := slices.Clone(r.entries)
	slices.Reverse(entries) // The host gives them in any order.
	return entries
}

// node is one node's journal, with a table of lists.
type node struct {
	*raft
	journal *journal.Journal
	table   *journal.Table[[]int]
	// around, if set, stands in the way of the next Create.
	around func(create func() error) error
	// removals, if not negative, is how many entries can still be removed.
	removals int
}

func (r *raft) node() *node {
	n := &node{raft: r, removals: -1}
	n.journal = journal.New(n)
	n.table = journal.NewTable[[]int](n.journal, "list")
	return n
}

func (n *node) CatchUp(ctx context.Context) error { return ctx.Err() }

func (n *node) Create(_ context.Context, id string, payload []byte) error {
	create := func() error { return n.create(id, payload) }
	if around := n.around; around != nil {
		n.around = nil
		return around(create)
	}
	return create()
}

func (n *node) Remove(_ context.Context, entry journal.Entry) error {
	if n.removals == 0 {
		return errLost
	}
	n.removals--
	n.mu.Lock()
	defer n.mu.Unlock()
	n.entries = slices.DeleteFunc(n.entries, func(e journal.Entry) bool { return e.Index == entry.Index })
	return nil
}

func (n *node) add(ctx context.Context, item int) error {
	_, err := n.table.Update(ctx, "k", func(list *[]int) error {
		*list = append(*list, item)
		return nil
	})
	return err
}

// list is what a node that starts now reads.
func (r *raft) list() []int {
	list, _ := r.node().table.Get("k")
	return list
}
