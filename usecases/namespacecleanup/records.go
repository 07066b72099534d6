package namespacecleanup

import (
	"cmp"
	"iter"
	"slices"

	"github.com/droverdb/drover/entities/deletion"
)

// records is the store at one moment. It has thousands of receipts, so a reader
// picks the few that it needs before their progress is worked out.
type records struct {
	pages         []deletion.Page
	confirmations []deletion.Confirmation
	members       []string
}

// entry is a record on its page. Both are shared: do not change them.
type entry struct {
	*deletion.Record
	page *deletion.Page
}

func (s *Store) read() records {
	return records{pages: s.journal.Pages.List(), confirmations: s.journal.Confirmations.List(), members: s.cluster.Nodes()}
}

func (r records) all() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		for p := range r.pages {
			for i := range r.pages[p].Lines {
				if !yield(entry{&r.pages[p].Lines[i], &r.pages[p]}) {
					return
				}
			}
		}
	}
}

// progress returns that of the wanted deletions, oldest record first.
func (r records) progress(wanted func(entry) bool) []deletion.Progress {
	var picked []deletion.Page
	for e := range r.all() {
		if wanted(e) {
			picked = append(picked, deletion.Page{Nodes: e.page.Nodes, Lines: []deletion.Record{*e.Record}})
		}
	}
	return deletion.Join(picked, r.confirmations, r.members)
}

// unconfirmedBy picks the deletions that a node must sweep for, and has not confirmed.
func (r records) unconfirmedBy(node string) func(entry) bool {
	var confirmed deletion.Confirmation
	if i := slices.IndexFunc(r.confirmations, func(c deletion.Confirmation) bool { return c.Node == node }); i >= 0 {
		confirmed = r.confirmations[i]
	}
	return func(e entry) bool {
		if confirmed.Covers(e.ID) {
			return false
		}
		at := slices.Index(e.page.Nodes, node)
		return at >= 0 && at < e.Nodes
	}
}

// lastID is 0 if there is no record.
func (r records) lastID() (id uint64) {
	for e := range r.all() {
		id = max(id, e.ID)
	}
	return id
}

// recent returns the names whose latest deletion is not done, and those of the
// last few that were asked for and are.
func (r records) recent(marks []deletion.Mark, erasing func(deletion.Mark) bool, done int) map[string]bool {
	var unconfirmed []func(entry) bool
	for _, node := range r.members {
		unconfirmed = append(unconfirmed, r.unconfirmedBy(node))
	}
	names, asked := map[string]bool{}, map[string]entry{}
	for e := range r.all() {
		if e.Finished == 0 || erasing(e.Mark) || slices.ContainsFunc(unconfirmed, func(owed func(entry) bool) bool { return owed(e) }) {
			names[e.Namespace] = true
		} else if e.Reason == deletion.Deleted {
			asked[e.Namespace] = e
			continue
		}
		delete(asked, e.Namespace)
	}
	for _, mark := range marks {
		names[mark.Namespace] = true
		delete(asked, mark.Namespace)
	}
	last := make([]entry, 0, len(asked))
	for _, e := range asked {
		last = append(last, e)
	}
	slices.SortFunc(last, func(a, b entry) int { return cmp.Or(cmp.Compare(b.Finished, a.Finished), cmp.Compare(b.ID, a.ID)) })
	for _, e := range last[:min(done, len(last))] {
		names[e.Namespace] = true
	}
	return names
}
