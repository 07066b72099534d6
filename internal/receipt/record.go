package receipt

import (
	"context"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fleet"
)

// Record is what the journal keeps beside a deletion's own record: the namespace's
// history, and its erasure. Most deletions have neither, and no Record.
type Record struct {
	Deletion
}

func (d Deletion) journalKey() string { return d.Namespace + "." + d.key() }

// Note durably records what a receipt and an erasure will need. The leader calls
// it before a deletion removes anything, and may do so again.
func (s *Service) Note(ctx context.Context, record deletion.Record) error {
	if record.Reason != deletion.Deleted {
		return nil
	}
	d := s.deletionOf(sweep{Progress: deletion.Progress{Line: record}})
	if held, _ := s.ports.Journal.Namespaces.Get(d.Namespace); held.Tenure != nil && held.Tenure.Incarnation == d.Incarnation {
		d.History = held.Tenure.History
	}
	if record.Request.Erase {
		d.Erasure = &Erasure{By: record.Request.By, RequestedAt: record.Request.At}
	}
	if d.History == (fleet.History{}) && d.Erasure == nil {
		return nil
	}
	_, err := s.ports.Journal.Receipts.Update(ctx, d.journalKey(), func(r *Record) error {
		if r.Namespace == "" {
			r.Deletion = d
		}
		if r.History == (fleet.History{}) {
			r.History = d.History
		}
		if r.Erasure == nil {
			r.Erasure = d.Erasure
		}
		return nil
	})
	return err
}

// Erasing reports, from this node's view, whether a deletion's erasure has yet to end.
func (s *Service) Erasing(mark deletion.Mark) bool {
	return slices.ContainsFunc(s.records.Find(mark.Namespace), func(r Record) bool {
		return r.Cluster == s.ports.Self.Cluster && r.Index == mark.Index && r.Erasure.Running()
	})
}

// sweep is a removal from this cluster, for whatever reason.
type sweep struct {
	deletion.Progress
	departed []string
}

// sweeps returns the removals of a name, or all for "", oldest first.
func (s *Service) sweeps(namespace string) (found []sweep) {
	pages, confirmations, members := s.ports.Journal.Pages.List(), s.ports.Journal.Confirmations.List(), s.ports.Host.Nodes()
	for _, page := range pages {
		page.Lines = slices.DeleteFunc(slices.Clone(page.Lines), func(r deletion.Record) bool { return namespace != "" && r.Namespace != namespace })
		for _, p := range deletion.Join([]deletion.Page{page}, confirmations, members) {
			departed := slices.DeleteFunc(slices.Clone(page.Nodes[:min(max(p.Nodes, 0), len(page.Nodes))]), func(node string) bool {
				return slices.Contains(p.Confirmed, node) || slices.Contains(p.Owing, node)
			})
			if len(members) == 0 { // This node is starting, and cannot tell who has left.
				p.Owing, departed = departed, nil
			}
			found = append(found, sweep{p, departed})
		}
	}
	return found
}

func (s *Service) deletionOf(p sweep) Deletion {
	d := Deletion{
		Subject: Subject{Namespace: p.Namespace, Incarnation: p.Incarnation, Epoch: p.Epoch},
		Cluster: s.ports.Self.Cluster, Index: p.Index, By: p.Request.By, Removed: p.Contents, Size: p.Size,
		StartedAt: time.UnixMilli(p.Started).UTC(), Confirmed: p.Confirmed, Owing: p.Owing, Departed: p.departed,
	}
	if p.Finished != 0 {
		d.FinishedAt = time.UnixMilli(p.Finished).UTC()
	}
	return d
}

// deletions returns those that this cluster has on record for a name, or all for "".
func (s *Service) deletions(namespace string) (found []Deletion) {
	at := map[string]int{}
	for _, p := range s.sweeps(namespace) {
		if p.Reason == deletion.Deleted {
			d := s.deletionOf(p)
			at[d.journalKey()], found = len(found), append(found, d)
		}
	}
	records := s.records.Find(namespace)
	if namespace == "" {
		records = s.records.All()
	}
	for _, r := range records {
		if i, ok := at[r.journalKey()]; ok {
			found[i].History, found[i].Erasure = r.History, r.Erasure
		} else if r.Erasure != nil {
			// A deletion's own record stays until the namespace is gone and no member owes a sweep.
			if r.Owing = nil; r.FinishedAt.IsZero() {
				r.FinishedAt = r.Erasure.RequestedAt
			}
			found = append(found, r.Deletion)
		}
	}
	return found
}

// expireRecords removes those that have outlived their deletion's own, and their erasure.
func (s *Service) expireRecords(ctx context.Context) error {
	records := s.records.All()
	if len(records) == 0 {
		return nil
	}
	recorded := map[string]bool{}
	for _, p := range s.sweeps("") {
		recorded[s.deletionOf(p).journalKey()] = true
	}
	expired := func(r Record) bool {
		return !recorded[r.journalKey()] && (r.Erasure == nil || !r.Erasure.Running() && time.Since(r.Erasure.EndedAt) > s.ports.Retention)
	}
	for _, r := range records {
		if !expired(r) {
			continue
		}
		if err := s.ports.Journal.Receipts.Delete(ctx, r.journalKey(), expired); err != nil {
			return err
		}
	}
	return nil
}
