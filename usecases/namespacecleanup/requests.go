package namespacecleanup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
)

// sizeLimit is how long a deletion waits for its namespace to be counted.
const sizeLimit = 3 * time.Second

// Requests is how this cluster's deletions were asked for.
type Requests interface {
	// Record is no older than what Namespaces has returned before.
	Record(namespace string) custody.Record
	// Pending returns the records that have a deletion, by namespace.
	Pending() []custody.Record
	Terms(namespace string) deletion.Terms
}

type noRequests struct{}

func (noRequests) Record(string) custody.Record { return custody.Record{} }
func (noRequests) Pending() []custody.Record    { return nil }
func (noRequests) Terms(string) deletion.Terms  { return deletion.Terms{} }

// WithSize counts a namespace for its record, before anything is removed. A copy
// that a move or a restore removes is not counted.
func WithSize(count func(ctx context.Context, namespace string) deletion.Size) Option {
	return func(c *Coordinator) { c.size = count }
}

// WithBeforeCascade runs a function on each attempt, once the deletion's record is
// durable and before anything is removed. An error fails the attempt. It needs WithStore.
func WithBeforeCascade(run func(context.Context, deletion.Record) error) Option {
	return func(c *Coordinator) { c.beforeCascade = run }
}

// draft is the record of a deletion that begins now.
func (s *Store) draft(mark deletion.Mark, contents deletion.Contents) deletion.Record {
	record := deletion.Record{Mark: mark, Reason: s.reason(mark.Namespace), Contents: contents, Started: time.Now().UnixMilli()}
	r := s.journal.Requests.Record(mark.Namespace)
	if record.Reason != deletion.Deleted {
		return record
	}
	if r.Deletion != nil {
		record.Request = r.Deletion.Request
	}
	if r.Tenure != nil {
		record.Incarnation, record.Epoch = r.Tenure.Incarnation, r.Tenure.Epoch
	}
	return record
}

func (s *Store) find(mark deletion.Mark) (deletion.Record, bool) {
	for _, page := range slices.Backward(s.journal.Pages.List()) {
		if i := slices.IndexFunc(page.Lines, func(r deletion.Record) bool { return r.Mark == mark }); i >= 0 {
			return page.Lines[i], true
		}
	}
	return deletion.Record{}, false
}

// record returns once the deletion's record is durable, and has been handed on.
func (c *cascade) record(ctx context.Context, contents deletion.Contents) error {
	record, written := c.store.find(c.mark)
	if !written {
		record = c.store.draft(c.mark, contents)
		if record.Reason == deletion.Deleted && c.size != nil {
			record.Size = c.count(ctx)
		}
		if err := c.guarded(ctx, func(ctx context.Context) error { return c.store.open(ctx, record, c.leading) }); err != nil {
			return fmt.Errorf("record the deletion: %w", err)
		}
	}
	if c.beforeCascade == nil {
		return nil
	}
	if record, written = c.store.find(c.mark); !written {
		return errUnmarked // Only a receipt expires.
	}
	return doing(c.guarded(ctx, func(ctx context.Context) error { return c.beforeCascade(ctx, record) }), "note what is owed for", c.mark.Namespace)
}

func (c *cascade) count(ctx context.Context) (size deletion.Size) {
	ctx, cancel := context.WithTimeout(ctx, sizeLimit)
	defer cancel()
	// A turn that does not come in time leaves the size unknown.
	_ = c.limits.counts.take(ctx, 1, func() error {
		size = c.size(ctx, c.mark.Namespace)
		return nil
	})
	return size
}

// Contents counts what a namespace has, by this node's view.
func (s *Service) Contents(namespace string) (deletion.Contents, error) {
	grants, err := s.sources.grants()
	if err != nil {
		return deletion.Contents{}, err
	}
	has, err := s.sources.inventory(namespace, grants[namespace])
	return has.contents(), err
}

// unmarked returns the deletions that have been asked for, and that the host has yet to hear of.
func (s *Service) unmarked(pending []custody.Record) ([]deletion.Status, error) {
	var statuses []deletion.Status
	for _, r := range pending {
		p := r.Deletion
		if _, present := s.sources.Namespaces.Lookup(r.Namespace); !present || p.Outcome == deletion.Undone {
			continue
		}
		status := statusOf(s.store.draft(deletion.Mark{Namespace: r.Namespace}, p.Contents), deletion.Grace)
		status.Request, status.Remaining = p.Request, p.Contents
		if p.IsFinal() {
			var err error
			if status.Remaining, err = s.Contents(r.Namespace); err != nil {
				return nil, err
			}
			status.Step = status.Remaining.Step()
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

func statusOf(r deletion.Record, step deletion.Step) deletion.Status {
	return deletion.Status{Namespace: r.Namespace, Step: step, Reason: r.Reason, Request: r.Request, Size: r.Size, Incarnation: r.Incarnation, Epoch: r.Epoch}
}
