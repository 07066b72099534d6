// Package index finds a few of a journal table's records without reading the rest.
package index

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
	"sync"
	"time"
)

// Index sorts a table's records by a term. Each lookup first takes in what has
// changed, so it is as current as the table. It is safe for concurrent use.
type Index[T any] struct {
	table Table[T]
	term  func(*T) string

	mu      sync.Mutex
	version uint64
	// terms has the term of each key that is in sorted.
	terms  map[string]string
	sorted []entry[T]
}

type entry[T any] struct {
	term, key string
	value     *T
}

func compare[T any](a, b entry[T]) int {
	return cmp.Or(cmp.Compare(a.term, b.term), cmp.Compare(a.key, b.key))
}

// New returns an index that leaves out the records whose term is empty. A term
// must depend on nothing but its record.
func New[T any](table Table[T], term func(*T) string) *Index[T] {
	return &Index[T]{table: table, term: term}
}

// All returns every record that has a term.
func (x *Index[T]) All() []T { return x.After("", 0) }

// Find returns the records with this term.
func (x *Index[T]) Find(term string) []T {
	return x.read(func() (int, int) {
		return sort.Search(len(x.sorted), func(i int) bool { return x.sorted[i].term >= term }), x.past(term)
	})
}

// Through returns the records whose term is this one or sorts before it.
func (x *Index[T]) Through(term string) []T {
	return x.read(func() (int, int) { return 0, x.past(term) })
}

// After returns the first records whose term sorts after this one: at most
// limit, or all for 0.
func (x *Index[T]) After(term string, limit int) []T {
	return x.read(func() (from, to int) {
		from, to = x.past(term), len(x.sorted)
		if limit > 0 && limit < to-from {
			to = from + limit
		}
		return from, to
	})
}

func (x *Index[T]) past(term string) int {
	return sort.Search(len(x.sorted), func(i int) bool { return x.sorted[i].term > term })
}

func (x *Index[T]) read(span func() (from, to int)) []T {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.catchUp()
	from, to := span()
	values := make([]T, 0, to-from)
	for _, e := range x.sorted[from:to] {
		values = append(values, *e.value)
	}
	return values
}

func (x *Index[T]) catchUp() {
	delta := Since(x.table, x.version)
	if delta.Whole {
		x.terms, x.sorted = map[string]string{}, nil
	}
	for _, key := range delta.Removed {
		x.remove(key)
	}
	for key, value := range delta.Set {
		x.remove(key)
		e := entry[T]{term: x.term(value), key: key, value: value}
		if e.term == "" {
			continue
		}
		at := len(x.sorted)
		if !delta.Whole {
			at, _ = slices.BinarySearchFunc(x.sorted, e, compare)
		}
		x.terms[key], x.sorted = e.term, slices.Insert(x.sorted, at, e)
	}
	if delta.Whole {
		slices.SortFunc(x.sorted, compare)
	}
	x.version = delta.Version
}

func (x *Index[T]) remove(key string) {
	if term, ok := x.terms[key]; ok {
		at, _ := slices.BinarySearchFunc(x.sorted, entry[T]{term: term, key: key}, compare)
		x.sorted = slices.Delete(x.sorted, at, at+1)
		delete(x.terms, key)
	}
}

// OldestFirst is a term that sorts earlier times first, to the microsecond.
func OldestFirst(at time.Time) string { return fmt.Sprintf("%019d", max(at.UnixMicro(), 0)) }

// NewestFirst is a term that sorts later times first, and equal ones by tie.
func NewestFirst(at time.Time, tie string) string {
	return fmt.Sprintf("%019d %s", math.MaxInt64-max(at.UnixMicro(), 0), tie)
}
