package journal

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// view is what a node has read of the log. A change costs only the chains that it touches.
type view struct {
	// reading admits one writer, who may read the fields below without mu.
	reading sync.Mutex
	// mu also guards the tables' contents.
	mu         sync.RWMutex
	links      map[uint64]*link
	unreadable map[uint64]error
	chains     map[string]*chain
	// untidy has the chains with a link that compaction will remove.
	untidy map[string]*chain
	tables []anyTable
}

// anyTable's methods are called under the view's lock.
type anyTable interface {
	// set takes the last link of a record of any kind. It has no value if the record is gone.
	set(key string, last *link)
	damage() error
}

func newView() *view {
	return &view{links: map[uint64]*link{}, unreadable: map[uint64]error{}, chains: map[string]*chain{}, untidy: map[string]*chain{}}
}

// advance reports whether the log had changed.
func (v *view) advance(log Log) bool {
	v.reading.Lock()
	defer v.reading.Unlock()
	created, removed := v.changes(log)
	if len(created)+len(removed) == 0 {
		return false
	}
	var links []*link
	unreadable := map[uint64]error{}
	for _, entry := range created {
		if l, err := parseLink(entry); err != nil {
			unreadable[entry.Index] = err
		} else {
			links = append(links, l)
		}
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	maps.Copy(v.unreadable, unreadable)
	// touched has the new links of each chain that changes.
	touched := map[string][]*link{}
	for _, l := range links {
		v.links[l.Index], touched[l.Key] = l, append(touched[l.Key], l)
	}
	for _, index := range removed {
		if l := v.links[index]; l != nil && touched[l.Key] == nil {
			touched[l.Key] = []*link{}
		}
		delete(v.links, index)
		delete(v.unreadable, index)
	}
	for key, added := range touched {
		v.rebuild(key, added)
	}
	return true
}

// changes returns the entries that the view lacks, and the indexes of those that are gone.
func (v *view) changes(log Log) (created []Entry, removed []uint64) {
	known := func(e Entry) bool { return v.links[e.Index] != nil || v.unreadable[e.Index] != nil }
	if log, ok := log.(ChangeLog); ok {
		if created, removed, complete := log.Changes(); complete {
			return slices.DeleteFunc(created, known), removed
		}
	}
	entries := log.Entries()
	present := make(map[uint64]bool, len(entries))
	for _, entry := range entries {
		present[entry.Index] = true
	}
	indexes := slices.AppendSeq(slices.Collect(maps.Keys(v.links)), maps.Keys(v.unreadable))
	return slices.DeleteFunc(entries, known), slices.DeleteFunc(indexes, func(index uint64) bool { return present[index] })
}

// rebuild judges a chain's links from the first, as a node that starts now would.
func (v *view) rebuild(key string, links []*link) {
	before := v.chains[key]
	if before != nil {
		links = slices.Concat(links, before.valid, before.void)
	}
	links = slices.DeleteFunc(links, func(l *link) bool { return v.links[l.Index] == nil })
	slices.SortFunc(links, func(a, b *link) int { return cmp.Compare(a.Index, b.Index) })
	delete(v.chains, key)
	delete(v.untidy, key)
	if len(links) > 0 {
		c := &chain{}
		for _, l := range links {
			c.add(l)
		}
		if v.chains[key] = c; len(links) > 1 || c.last().Value == nil {
			v.untidy[key] = c
		}
	}
	if last := v.chains[key].last(); last.Index != before.last().Index {
		for _, table := range v.tables {
			table.set(key, last)
		}
	}
}

// register fills a new table, and keeps it current from then on.
func (v *view) register(table anyTable) {
	v.reading.Lock()
	defer v.reading.Unlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.tables = append(v.tables, table)
	for key, c := range v.chains {
		table.set(key, c.last())
	}
}

// chain returns nil for a key with no link.
func (v *view) chain(key string) *chain {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.chains[key]
}

// firstError is nil for none, and otherwise always the same one.
func firstError[K cmp.Ordered](errs map[K]error) error {
	if len(errs) == 0 {
		return nil
	}
	return errs[slices.Min(slices.Collect(maps.Keys(errs)))]
}
