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
	// flushGap spaces the writes that no deletion waits for, so that a mass
	// deletion makes a few a second and not a few for each namespace.
	flushGap = 500 * time.Millisecond
	// keptPages bounds the receipts, whatever the retention.
	keptPages = 32
)

// Journal is where the store is replicated.
type Journal struct {
	Pages         Table[deletion.Page]
	Confirmations Table[deletion.Confirmation]
	// Changed returns a channel that is closed at the next change.
	Changed func() <-chan struct{}
	// Requests may be nil.
	Requests Requests
	// Erasing reports whether a deletion's erasure has yet to end. It may be nil.
	Erasing func(deletion.Mark) bool
}

// Store keeps the cluster's deletion records. The leader writes the pages,
// and each node its own confirmation, so writers do not compete.
type Store struct {
	journal   Journal
	cluster   Cluster
	retention time.Duration
	reason    func(namespace string) deletion.Reason

	// writeLock admits one writer of pages, who writes for all that wait.
	writeLock limiter
	// behind says that the last flush failed.
	behind atomic.Bool

	mu        sync.Mutex
	unwritten map[deletion.Mark]deletion.Record
	ends      map[deletion.Mark]int64
	failures  map[deletion.Mark]deletion.Failure
}

// NewStore returns a store that keeps receipts for the retention. reason says
// why a namespace that is marked now is being removed.
func NewStore(journal Journal, cluster Cluster, retention time.Duration, reason func(namespace string) deletion.Reason) *Store {
	if journal.Requests == nil {
		journal.Requests = noRequests{}
	}
	return &Store{
		journal: journal, cluster: cluster, retention: retention, reason: reason,
		writeLock: newLimiter(1),
		unwritten: map[deletion.Mark]deletion.Record{},
		ends:      map[deletion.Mark]int64{},
		failures:  map[deletion.Mark]deletion.Failure{},
	}
}

func pageKey(number uint64) string { return fmt.Sprintf("%012d", number) }

// open returns once the deletion has a durable record. may is asked before each write.
func (s *Store) open(ctx context.Context, record deletion.Record, may func(context.Context) error) error {
	mark := record.Mark
	s.locked(func() { s.unwritten[mark] = record })
	defer s.locked(func() { delete(s.unwritten, mark) })

	return s.writeLock.take(ctx, 1, func() error {
		for {
			var waiting []deletion.Record
			s.locked(func() {
				if _, ok := s.unwritten[mark]; ok {
					waiting = slices.Collect(maps.Values(s.unwritten))
				}
			})
			if waiting == nil {
				return nil
			}
			if err := may(ctx); err != nil {
				return err
			}
			written, err := s.append(ctx, waiting)
			if err != nil {
				return err
			}
			s.locked(func() {
				for _, mark := range written {
					delete(s.unwritten, mark)
				}
			})
		}
	})
}

// append puts as many records as fit on the last page, and returns the marks of
// those that are now on any page.
func (s *Store) append(ctx context.Context, records []deletion.Record) ([]deletion.Mark, error) {
	pages := s.journal.Pages.List()
	var written []deletion.Mark
	records = slices.DeleteFunc(records, func(record deletion.Record) bool {
		known := slices.ContainsFunc(pages, func(p deletion.Page) bool { return p.Has(record.Mark) })
		if known {
			written = append(written, record.Mark)
		}
		return known
	})
	if len(records) == 0 {
		return written, nil
	}
	nodes := s.cluster.Nodes()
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
	page, err := s.journal.Pages.Update(ctx, pageKey(number), func(page *deletion.Page) error {
		page.Number = number
		// A record names all of its page's nodes, and one that has left before owes it nothing.
		if slices.ContainsFunc(page.Nodes, func(node string) bool { return !slices.Contains(nodes, node) }) {
			page.Used = deletion.PageSize
		}
		for _, record := range records {
			page.Add(record, nodes)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, record := range page.Lines {
		written = append(written, record.Mark)
	}
	return written, nil
}

func (s *Store) noteEnd(mark deletion.Mark) {
	s.locked(func() { s.ends[mark] = time.Now().UnixMilli() })
}

func (s *Store) noteFailure(mark deletion.Mark, failure deletion.Failure) {
	s.locked(func() { s.failures[mark] = failure })
}

// flush writes down failures, ends the records of namespaces that are gone,
// whichever leader removed them, and drops receipts that have expired.
func (s *Store) flush(ctx context.Context, marked func(deletion.Mark) bool, may func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	defer func() { s.behind.Store(err != nil) }()

	return s.writeLock.take(ctx, 1, func() error {
		pages := s.journal.Pages.List()
		r := s.newRevision(pages, marked)
		for i, page := range pages {
			if len(page.Lines) > 0 && !slices.ContainsFunc(page.Lines, r.mayChange) {
				continue
			}
			records := r.apply(page.Lines)
			// The last page stays even when empty: it keeps IDs rising.
			drop := len(records) == 0 && i < len(pages)-1
			if !drop && slices.Equal(records, page.Lines) {
				continue
			}
			if err := may(ctx); err != nil {
				return err
			}
			if err := s.revise(ctx, page.Number, r, drop); err != nil {
				return fmt.Errorf("update page %d of the deletion records: %w", page.Number, err)
			}
		}
		s.locked(func() {
			maps.DeleteFunc(s.ends, func(mark deletion.Mark, _ int64) bool { return r.ends[mark] != 0 })
			maps.DeleteFunc(s.failures, func(mark deletion.Mark, f deletion.Failure) bool { return r.failures[mark] == f })
		})
		return nil
	})
}

func (s *Store) revise(ctx context.Context, number uint64, r revision, drop bool) error {
	if drop {
		return s.journal.Pages.Delete(ctx, pageKey(number), func(p deletion.Page) bool { return len(r.apply(p.Lines)) == 0 })
	}
	_, err := s.journal.Pages.Update(ctx, pageKey(number), func(p *deletion.Page) error {
		p.Lines = r.apply(p.Lines)
		return nil
	})
	return err
}

// revision is what one flush changes.
type revision struct {
	ends     map[deletion.Mark]int64
	failures map[deletion.Mark]deletion.Failure
	expired  map[uint64]bool
}

func (s *Store) newRevision(pages []deletion.Page, marked func(deletion.Mark) bool) revision {
	r := revision{expired: map[uint64]bool{}}
	s.locked(func() { r.ends, r.failures = maps.Clone(s.ends), maps.Clone(s.failures) })
	var overLimit uint64
	if len(pages) > keptPages {
		overLimit = pages[len(pages)-keptPages].Number * deletion.PageSize
	}
	now := time.Now()
	stored := records{pages: pages, confirmations: s.journal.Confirmations.List(), members: s.cluster.Nodes()}
	oldest := now.Add(-s.retention).UnixMilli()
	for _, d := range stored.progress(func(e entry) bool { return e.Finished == 0 || e.Finished <= oldest || e.ID <= overLimit }) {
		switch {
		case d.Finished == 0 && r.ends[d.Mark] == 0 && !marked(d.Mark):
			r.ends[d.Mark] = now.UnixMilli()
		case d.Complete() && (d.ID <= overLimit || now.After(d.Expiry(s.retention))) && !s.erasing(d.Mark):
			r.expired[d.ID] = true
		}
	}
	return r
}

func (r revision) mayChange(record deletion.Record) bool {
	return record.Finished == 0 || r.expired[record.ID]
}

func (r revision) apply(records []deletion.Record) []deletion.Record {
	var revised []deletion.Record
	for _, record := range records {
		if r.expired[record.ID] {
			continue
		}
		if failure, ok := r.failures[record.Mark]; ok && record.Finished == 0 {
			record.Setback = failure
		}
		if end := r.ends[record.Mark]; end != 0 && record.Finished == 0 {
			record.Finished, record.Setback = end, deletion.Failure{}
		}
		revised = append(revised, record)
	}
	return revised
}

func (s *Store) erasing(mark deletion.Mark) bool {
	return s.journal.Erasing != nil && s.journal.Erasing(mark)
}

func (s *Store) locked(work func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	work()
}
