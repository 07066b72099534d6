package namespacecleanup

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
)

const (
	// catchUpLimit bounds the wait for this node's view to be current.
	catchUpLimit = 10 * time.Second
	// backupsLimit bounds the listing of all backup backends.
	backupsLimit = 10 * time.Second
)

// Service answers questions about this cluster's deletions, on any of its nodes.
// Its errors are fault kinds; Unavailable means that no leader could be reached.
type Service struct {
	sources Sources
	store   *Store
	backups Backups
}

// NewService returns a service.
func NewService(sources Sources, store *Store, backups Backups) *Service {
	return &Service{sources: sources, store: store, backups: backups}
}

// List returns the latest deletion of each name: first those under way, by name,
// then those in a grace period, and then those with a receipt, newest first.
func (s *Service) List(ctx context.Context) ([]deletion.Status, error) {
	return s.statuses(ctx, func(records, []deletion.Mark) func(string) bool { return func(string) bool { return true } })
}

// ListOf is List for some names.
func (s *Service) ListOf(ctx context.Context, namespaces []string) ([]deletion.Status, error) {
	names := make(map[string]bool, len(namespaces))
	for _, name := range namespaces {
		names[name] = true
	}
	return s.statuses(ctx, func(records, []deletion.Mark) func(string) bool { return among(names) })
}

// ListRecent is List for the deletions that are not done, and for the last few
// that somebody asked for and that are.
func (s *Service) ListRecent(ctx context.Context, done int) ([]deletion.Status, error) {
	return s.statuses(ctx, func(stored records, marks []deletion.Mark) func(string) bool {
		return among(stored.recent(marks, s.store.erasing, done))
	})
}

func among(names map[string]bool) func(string) bool {
	return func(name string) bool { return names[name] }
}

// Get returns the latest deletion of a name, or fault.NotFound. Its receipt
// lists the backups that were started before the namespace was gone.
func (s *Service) Get(ctx context.Context, namespace string) (deletion.Status, error) {
	if err := fleet.CheckNamespace(namespace); err != nil {
		return deletion.Status{}, err
	}
	statuses, err := s.ListOf(ctx, []string{namespace})
	if err != nil {
		return deletion.Status{}, err
	}
	if len(statuses) == 0 {
		return deletion.Status{}, fault.NotFound.Errorf("namespace %q is not being deleted, and no receipt for it is kept", namespace)
	}
	status := statuses[0]
	if receipt := status.Receipt; receipt != nil {
		backups := s.backupsOf(ctx, namespace)
		backups.Holding = slices.DeleteFunc(backups.Holding, func(b deletion.Backup) bool { return b.StartedAt.After(receipt.FinishedAt) })
		receipt.Backups = &backups
	}
	return status, nil
}

// Preview returns what deleting a namespace would remove, or fault.NotFound.
func (s *Service) Preview(ctx context.Context, namespace string) (deletion.Preview, error) {
	if err := fleet.CheckNamespace(namespace); err != nil {
		return deletion.Preview{}, err
	}
	if err := s.CatchUp(ctx); err != nil {
		return deletion.Preview{}, err
	}
	entry, ok := s.sources.Namespaces.Lookup(namespace)
	if !ok {
		return deletion.Preview{}, fault.NotFound.Errorf("namespace %q not found", namespace)
	}
	grants, err := s.sources.grants()
	if err != nil {
		return deletion.Preview{}, err
	}
	has, err := s.sources.inventory(namespace, grants[namespace])
	if err != nil {
		return deletion.Preview{}, err
	}
	names := make([]string, len(has.collections))
	for i, collection := range has.collections {
		names[i] = strings.TrimPrefix(collection.Name, namespace+":")
	}
	slices.Sort(names)
	return deletion.Preview{
		Namespace: namespace, HomeNode: entry.Home, Contents: has.contents(),
		Collections: names, Backups: s.backupsOf(ctx, namespace), Terms: s.store.journal.Requests.Terms(namespace),
	}, nil
}

// Owing names the nodes that may still hold files of an earlier namespace of
// this name, by this node's view. The name must not be used while there are any.
// To rely on an empty answer, catch up and see that the name is free first.
func (s *Service) Owing(namespace string) []string {
	var nodes []string
	for _, d := range s.store.read().progress(func(e entry) bool { return e.Namespace == namespace }) {
		nodes = append(nodes, d.Owing...)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// Lookup reports whether the host has the name, and whether it is being deleted.
func (s *Service) Lookup(namespace string) (present, deleting bool) {
	entry, present := s.sources.Namespaces.Lookup(namespace)
	return present, entry.Mark != deletion.Mark{}
}

// Changed returns a channel that is closed at the next change of the records.
func (s *Service) Changed() <-chan struct{} { return s.store.journal.Changed() }

// statuses has choose say, from what it has read, which names are wanted.
func (s *Service) statuses(ctx context.Context, choose func(records, []deletion.Mark) func(namespace string) bool) ([]deletion.Status, error) {
	if err := s.CatchUp(ctx); err != nil {
		return nil, err
	}
	// They are read in the order of a deletion's life: what has vanished from one is in the next.
	pending := s.store.journal.Requests.Pending()
	marks := s.sources.Namespaces.Deleting()
	stored := s.store.read()
	unfinished := slices.Clone(marks)
	for _, r := range pending {
		unfinished = append(unfinished, deletion.Mark{Namespace: r.Namespace})
	}
	wanted := choose(stored, unfinished)
	marks = slices.DeleteFunc(marks, func(m deletion.Mark) bool { return !wanted(m.Namespace) })
	latest := map[string]deletion.Progress{}
	deletions := stored.progress(func(e entry) bool { return wanted(e.Namespace) })
	for _, d := range deletions {
		if d.Index >= latest[d.Namespace].Index {
			latest[d.Namespace] = d
		}
	}
	statuses, err := s.underWay(marks, latest)
	if err != nil {
		return nil, err
	}
	marked := make(map[string]bool, len(marks))
	for _, mark := range marks {
		marked[mark.Namespace] = true
	}
	asked, err := s.unmarked(slices.DeleteFunc(pending, func(r custody.Record) bool { return marked[r.Namespace] || !wanted(r.Namespace) }))
	if err != nil {
		return nil, err
	}
	statuses = append(statuses, asked...)
	for _, status := range statuses {
		delete(latest, status.Namespace)
	}
	now := time.Now()
	for _, d := range slices.Backward(deletions) {
		switch {
		case latest[d.Namespace].ID != d.ID:
		case d.Complete() && now.After(d.Expiry(s.store.retention)) && !s.store.erasing(d.Mark):
		case s.sources.marked(d.Mark): // Marked since the marks were read.
			status := statusOf(d.Line, d.Contents.Step())
			status.Remaining = d.Contents
			statuses = append(statuses, status)
		default:
			statuses = append(statuses, s.ended(d, now))
		}
	}
	return statuses, nil
}

func (s *Service) underWay(marks []deletion.Mark, latest map[string]deletion.Progress) ([]deletion.Status, error) {
	statuses := make([]deletion.Status, 0, len(marks))
	if len(marks) == 0 {
		return statuses, nil
	}
	grants, err := s.sources.grants()
	if err != nil {
		return nil, err
	}
	for _, mark := range marks {
		has, err := s.sources.inventory(mark.Namespace, grants[mark.Namespace])
		if err != nil {
			return nil, err
		}
		remaining := has.contents()
		record := latest[mark.Namespace].Line
		if record.Mark != mark {
			record = s.store.draft(mark, remaining)
		}
		status := statusOf(record, remaining.Step())
		if status.Remaining = remaining; record.Setback.Attempts > 0 {
			status.Setback = &record.Setback
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

func (s *Service) ended(d deletion.Progress, now time.Time) deletion.Status {
	if d.Finished == 0 { // The leader is about to write the exact time.
		d.Finished = now.UnixMilli()
	}
	status := statusOf(d.Line, deletion.Done)
	status.Owing, status.Receipt = d.Owing, &deletion.Receipt{
		Removed:    d.Contents,
		StartedAt:  time.UnixMilli(d.Started).UTC(),
		FinishedAt: time.UnixMilli(d.Finished).UTC(),
		KeptUntil:  d.Expiry(s.store.retention),
		Confirmed:  append([]string{}, d.Confirmed...),
	}
	if len(d.Owing) > 0 {
		status.Step = deletion.Sweep
	} else if s.store.erasing(d.Mark) {
		status.Step = deletion.Erase
	}
	if d.SweepSetback.Attempts > 0 {
		status.Setback = &d.SweepSetback
	}
	return status
}

func (s *Service) backupsOf(ctx context.Context, namespace string) deletion.Backups {
	ctx, cancel := context.WithTimeout(ctx, backupsLimit)
	defer cancel()
	return s.backups.Holding(ctx, namespace)
}

// CatchUp returns once this node has applied all that was committed before.
func (s *Service) CatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	if err := s.store.cluster.Barrier(ctx); err != nil {
		return fault.Unavailable.Errorf("node %s cannot catch up with a leader, so try again or ask another node: %w", s.store.cluster.Node(), err)
	}
	return nil
}
