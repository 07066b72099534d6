package namespacecleanup

import (
	"context"
	"slices"
	"strings"
	"time"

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

// Desk answers questions about this cluster's deletions, on any of its nodes.
// Its errors are fault kinds; Unavailable means that no leader could be reached.
type Desk struct {
	sources Sources
	ledger  *Ledger
	backups Backups
}

// NewDesk returns a desk.
func NewDesk(sources Sources, ledger *Ledger, backups Backups) *Desk {
	return &Desk{sources: sources, ledger: ledger, backups: backups}
}

// List returns the latest deletion of each name: first those under way, by name,
// and then those with a receipt, newest first.
func (d *Desk) List(ctx context.Context) ([]deletion.Status, error) {
	return d.statuses(ctx, func(string) bool { return true })
}

// Get returns the latest deletion of a name, or fault.NotFound. Its receipt
// lists the backups that were started before the namespace was gone.
func (d *Desk) Get(ctx context.Context, namespace string) (deletion.Status, error) {
	if err := fleet.CheckNamespace(namespace); err != nil {
		return deletion.Status{}, err
	}
	statuses, err := d.statuses(ctx, func(name string) bool { return name == namespace })
	if err != nil {
		return deletion.Status{}, err
	}
	if len(statuses) == 0 {
		return deletion.Status{}, fault.NotFound.Errorf("namespace %q is not being deleted, and no receipt for it is kept", namespace)
	}
	status := statuses[0]
	if receipt := status.Receipt; receipt != nil {
		backups := d.holding(ctx, namespace)
		backups.Holding = slices.DeleteFunc(backups.Holding, func(b deletion.Backup) bool { return b.StartedAt.After(receipt.FinishedAt) })
		receipt.Backups = &backups
	}
	return status, nil
}

// Preview returns what deleting a namespace would remove, or fault.NotFound.
func (d *Desk) Preview(ctx context.Context, namespace string) (deletion.Preview, error) {
	if err := fleet.CheckNamespace(namespace); err != nil {
		return deletion.Preview{}, err
	}
	if err := d.catchUp(ctx); err != nil {
		return deletion.Preview{}, err
	}
	entry, ok := d.sources.Namespaces.Lookup(namespace)
	if !ok {
		return deletion.Preview{}, fault.NotFound.Errorf("namespace %q not found", namespace)
	}
	grants, err := d.sources.grants()
	if err != nil {
		return deletion.Preview{}, err
	}
	has, err := d.sources.inventory(namespace, grants[namespace])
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
		Collections: names, Backups: d.holding(ctx, namespace),
	}, nil
}

// Owing names the nodes that may still hold files of an earlier namespace of
// this name, by this node's view. The name must not be used while there are any.
// To rely on an empty answer, catch up and see that the name is free first.
func (d *Desk) Owing(namespace string) []string {
	var nodes []string
	for _, a := range d.ledger.accounts() {
		if a.Namespace == namespace {
			nodes = append(nodes, a.Owing...)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// Admit says whether a namespace of this name may be created. It gives nodes
// that owe a sweep some time, and then answers fault.Conflict and names them.
// A name that is in ordinary use is left for the host to refuse.
func (d *Desk) Admit(ctx context.Context, namespace string, patience time.Duration) error {
	if err := d.catchUp(ctx); err != nil {
		return err
	}
	limit := time.NewTimer(patience)
	defer limit.Stop()
	for {
		changed := d.ledger.journal.Changed()
		if entry, present := d.sources.Namespaces.Lookup(namespace); present {
			if entry.Mark != (deletion.Mark{}) {
				return fault.Conflict.Errorf("namespace %q is being deleted; retry after cleanup completes", namespace)
			}
			return nil
		}
		owing := d.Owing(namespace)
		if len(owing) == 0 {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fault.Unavailable.Errorf("wait for the name %q: %w", namespace, ctx.Err())
		case <-limit.C:
			return fault.Conflict.Errorf("the name %q is held until files of the deleted namespace are swept from %s: "+
				"start each such node or remove it from the cluster, and see GET /v1/drover/deletions/%s",
				namespace, strings.Join(owing, ", "), namespace)
		}
	}
}

func (d *Desk) statuses(ctx context.Context, wanted func(namespace string) bool) ([]deletion.Status, error) {
	if err := d.catchUp(ctx); err != nil {
		return nil, err
	}
	// Marks are read first: one that has vanished by then has its line.
	marks := slices.DeleteFunc(d.sources.Namespaces.Deleting(), func(m deletion.Mark) bool { return !wanted(m.Namespace) })
	latest := map[string]deletion.Account{}
	accounts := d.ledger.accounts()
	for _, a := range accounts {
		if wanted(a.Namespace) && a.Index >= latest[a.Namespace].Index {
			latest[a.Namespace] = a
		}
	}
	statuses, err := d.underWay(marks, latest)
	if err != nil {
		return nil, err
	}
	for _, mark := range marks {
		delete(latest, mark.Namespace)
	}
	now := time.Now()
	for _, a := range slices.Backward(accounts) {
		switch {
		case latest[a.Namespace].ID != a.ID:
		case a.Settled() && now.After(a.Expiry(d.ledger.retention)):
		case d.sources.marked(a.Mark): // Marked since the marks were read.
			statuses = append(statuses, deletion.Status{Namespace: a.Namespace, Step: a.Contents.Step(), Reason: a.Reason, Remaining: a.Contents})
		default:
			statuses = append(statuses, d.ended(a, now))
		}
	}
	return statuses, nil
}

func (d *Desk) underWay(marks []deletion.Mark, latest map[string]deletion.Account) ([]deletion.Status, error) {
	statuses := make([]deletion.Status, 0, len(marks))
	if len(marks) == 0 {
		return statuses, nil
	}
	grants, err := d.sources.grants()
	if err != nil {
		return nil, err
	}
	for _, mark := range marks {
		has, err := d.sources.inventory(mark.Namespace, grants[mark.Namespace])
		if err != nil {
			return nil, err
		}
		remaining := has.contents()
		status := deletion.Status{Namespace: mark.Namespace, Step: remaining.Step(), Remaining: remaining, Reason: d.ledger.reason(mark.Namespace)}
		if a := latest[mark.Namespace]; a.Mark == mark {
			status.Reason = a.Reason
			if a.Setback.Attempts > 0 {
				status.Setback = &a.Setback
			}
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

func (d *Desk) ended(a deletion.Account, now time.Time) deletion.Status {
	if a.Finished == 0 { // The leader is about to write the exact time.
		a.Finished = now.UnixMilli()
	}
	status := deletion.Status{
		Namespace: a.Namespace, Step: deletion.Done, Reason: a.Reason, Owing: a.Owing,
		Receipt: &deletion.Receipt{
			Removed:    a.Contents,
			StartedAt:  time.UnixMilli(a.Started).UTC(),
			FinishedAt: time.UnixMilli(a.Finished).UTC(),
			KeptUntil:  a.Expiry(d.ledger.retention),
			Confirmed:  append([]string{}, a.Confirmed...),
		},
	}
	if len(a.Owing) > 0 {
		status.Step = deletion.Sweep
	}
	if a.SweepSetback.Attempts > 0 {
		status.Setback = &a.SweepSetback
	}
	return status
}

func (d *Desk) holding(ctx context.Context, namespace string) deletion.Backups {
	ctx, cancel := context.WithTimeout(ctx, backupsLimit)
	defer cancel()
	return d.backups.Holding(ctx, namespace)
}

func (d *Desk) catchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpLimit)
	defer cancel()
	if err := d.ledger.cluster.Barrier(ctx); err != nil {
		return fault.Unavailable.Errorf("node %s cannot catch up with a leader, so try again or ask another node: %w", d.ledger.cluster.Node(), err)
	}
	return nil
}
