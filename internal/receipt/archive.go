package receipt

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/index"
)

const (
	// Format is the version of a stored receipt.
	Format = 1
	// A leader looks for new receipts at most every archiveGap, and after a store's failure rests for archiveRetry.
	archiveGap, archiveRetry = 100 * time.Millisecond, 10 * time.Second
	// relistEvery is how often it removes expired receipts, and checks again those that had places unchecked.
	relistEvery = time.Hour
	// unsure ends the stage of a receipt that a later check may improve.
	unsure = "-unsure"
	ended  = "ended"
)

// document is a stored receipt: that of a deletion, or that of a move.
type document struct {
	Format   int      `json:"format"`
	Deletion *Receipt `json:"deletion,omitempty"`
	Move     *Move    `json:"move,omitempty"`
}

func decode(content []byte, namespace string) (d document, _ error) {
	err := json.Unmarshal(content, &d)
	switch {
	case d.Format > Format:
		return d, fmt.Errorf("it has format %d, and needs a newer Drover", d.Format)
	case err != nil || d.Format != Format || (d.Deletion == nil) == (d.Move == nil):
		return d, errors.New("it is damaged")
	case d.Deletion != nil && d.Deletion.Namespace != namespace || d.Move != nil && d.Move.Namespace != namespace:
		return d, errors.New("it is that of another namespace")
	}
	return d, nil
}

type storedDocument struct {
	document
	store string
	until time.Time
}

func (s *Service) readStore(ctx context.Context, name, namespace string) (documents []storedDocument, _ error) {
	found, unreadable, err := s.ports.Stores[name].Receipts(ctx, namespace)
	for _, stored := range found {
		if d, err := decode(stored.Content, namespace); err == nil {
			documents = append(documents, storedDocument{d, name, stored.Until})
		} else if unreadable == nil {
			unreadable = fmt.Errorf("receipt %s: %w", stored.Name, err)
		}
	}
	return documents, errors.Join(err, unreadable)
}

func (s *Service) readStores(ctx context.Context, namespace string) (documents []storedDocument, unreadable []Item) {
	for _, r := range fanout.Ask(ctx, s.storeNames(), lookLimit, func(ctx context.Context, name string) ([]storedDocument, error) {
		return s.readStore(ctx, name, namespace)
	}) {
		if documents = append(documents, r.Value...); r.Err != nil {
			unreadable = append(unreadable, Item{Kind: History, Store: r.From}.because("not all of the receipts that it keeps can be read", r.Err))
		}
	}
	return documents, unreadable
}

// recall adds the backups and clones that an earlier check found where this one could not look.
func (r *Receipt) recall(earlier *Receipt) {
	if earlier == nil {
		return
	}
	for _, was := range earlier.Remaining {
		hidden := slices.ContainsFunc(r.Unchecked, func(i Item) bool {
			return i.Cluster == was.Cluster && (i.Kind == Cluster || i.Kind == Backup && i.Name == "" && i.Store == was.Store)
		})
		found := slices.ContainsFunc(r.Remaining, func(i Item) bool { return i.Kind == was.Kind && i.Name == was.Name && i.CreatedAt.Equal(was.CreatedAt) })
		if hidden && !found && (was.Kind == Backup || was.Kind == Clone) {
			was.Note = "it was there when its cluster was last checked"
			r.Remaining = append(r.Remaining, was)
		}
	}
}

// stage changes whenever a deletion's stored receipt must be written again.
func (d Deletion) stage() string {
	stage := fmt.Sprintf("owing%d", len(d.Owing))
	switch {
	case d.Erasure.Running():
		return stage + "-erasing"
	case d.Erasure != nil:
		return fmt.Sprintf("%s-erased%d", stage, d.Erasure.EndedAt.UnixMilli())
	}
	return stage
}

func (s *Service) until(d Deletion) time.Time {
	if d.Erasure != nil && d.Erasure.EndedAt.After(d.FinishedAt) {
		return d.Erasure.EndedAt.Add(s.ports.KeepFor)
	}
	return d.FinishedAt.Add(s.ports.KeepFor)
}

// keep stores a deletion's receipt.
func (s *Service) keep(ctx context.Context, store string, r Receipt) error {
	earlier, _ := s.readStore(ctx, store, r.Namespace) // What cannot be read is only not recalled.
	r.Remaining = slices.Clone(r.Remaining)
	for _, d := range earlier {
		if d.Deletion != nil && d.Deletion.key() == r.key() {
			r.recall(d.Deletion)
		}
	}
	label := Label{Name: r.key(), Stage: r.stage(), Until: s.until(r.Deletion)}
	// Old copies and local snapshots on other clusters go a moment after the deletion.
	if !r.settled() {
		label.Stage += unsure
	}
	return s.put(ctx, store, r.Namespace, label, document{Deletion: &r})
}

// settled reports whether only an operator, or an expiry that the receipt states, can change it.
func (r Receipt) settled() bool {
	return !slices.ContainsFunc(r.Unchecked, func(i Item) bool { return !i.Lasting && i.Kind != Clone }) &&
		!slices.ContainsFunc(r.left(), func(i Item) bool { return !i.Lasting && (i.Kind != Snapshot || i.Node != "") })
}

func (s *Service) put(ctx context.Context, store, namespace string, label Label, d document) error {
	d.Format = Format
	content, err := json.Marshal(d)
	if err != nil {
		return err
	}
	return s.ports.Stores[store].PutReceipt(ctx, namespace, label, content)
}

// keepEverywhere leaves a store that fails to Archive.
func (s *Service) keepEverywhere(ctx context.Context, d Deletion) {
	if len(s.ports.Stores) == 0 {
		return
	}
	r := s.check(ctx, d, false, nil)
	fanout.Ask(ctx, s.storeNames(), askLimit, func(ctx context.Context, store string) (struct{}, error) { return struct{}{}, s.keep(ctx, store, r) })
}

// Archive writes this cluster's receipts to one store, until the term's context ends.
func (s *Service) Archive(ctx context.Context, store string) error {
	a := archiver{Service: s, store: store, moves: map[string]Move{}, retries: map[string]retry{}}
	for failing := false; ; {
		changed := s.ports.Journal.Changed()
		err := a.pass(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.ports.Logger.WithField("store", store).WithError(err).Warn("receipts could not be written to a store, and will be tried again")
		}
		rest := archiveGap
		if failing = err != nil; failing {
			rest = archiveRetry
		}
		_ = event.Wait(ctx, nil, rest) // The next wait sees a cancellation.
		if err := event.Wait(ctx, changed, time.Second); err != nil {
			return err
		}
	}
}

// archiver is one term's work for one store.
type archiver struct {
	*Service
	store string
	// stages has that of each receipt in the store, as of listedAt or later.
	stages   map[string]string
	listedAt time.Time
	// retries has the receipts that a later check may improve.
	retries map[string]retry
	// moves have yet to be written. The versions are those of the tables that they came from.
	moves            map[string]Move
	latest, archived uint64
	// looked has the versions of the tables of deletions when all their receipts were last in the store.
	looked [3]uint64
}

type retry struct {
	stage string
	at    time.Time
	rest  time.Duration
}

func (a *archiver) pass(ctx context.Context) error {
	if time.Since(a.listedAt) > min(relistEvery, a.ports.KeepFor) {
		labels, err := a.ports.Stores[a.store].ExpireReceipts(ctx)
		if err != nil {
			return err
		}
		a.stages, a.listedAt, a.looked = map[string]string{}, time.Now(), [3]uint64{}
		for _, label := range labels {
			a.stages[label.Name] = label.Stage
		}
		// What was written while a mount was away is not in this listing, and is written again.
		a.latest, a.archived = 0, 0
	}
	a.collectMoves()
	for uid, m := range a.moves {
		if until := m.EndedAt.Add(a.ports.KeepFor); a.stages[uid] != ended && time.Now().Before(until) {
			if err := a.put(ctx, a.store, m.Namespace, Label{Name: uid, Stage: ended, Until: until}, document{Move: &m}); err != nil {
				return err
			}
			a.stages[uid] = ended
		}
		delete(a.moves, uid)
	}
	return a.keepDeletions(ctx)
}

func (a *archiver) collectMoves() {
	take := func(m *migration.Migration) {
		if m != nil && !m.Active() {
			a.moves[m.UID] = moveOf(m)
		}
	}
	// A migration is archived before the next takes its place, so this order misses none.
	latest := index.Since(a.ports.Journal.Namespaces, a.latest)
	archived := index.Since(a.ports.Journal.Moves, a.archived)
	a.latest, a.archived = latest.Version, archived.Version
	for _, r := range latest.Set {
		take(r.Migration)
	}
	for _, m := range archived.Set {
		take(m)
	}
}

func (a *archiver) keepDeletions(ctx context.Context) error {
	journal := a.ports.Journal
	versions := [3]uint64{
		index.Since(journal.Pages, a.looked[0]).Version, index.Since(journal.Confirmations, a.looked[1]).Version, index.Since(journal.Receipts, a.looked[2]).Version,
	}
	if versions == a.looked && versions != [3]uint64{} && len(a.retries) == 0 {
		return nil
	}
	still := map[string]retry{}
	for _, d := range a.deletions("") {
		key, stage := d.key(), d.stage()
		if d.FinishedAt.IsZero() || a.stages[key] == stage || time.Now().After(a.until(d)) {
			continue
		}
		last := a.retries[key]
		if last.stage != stage {
			last = retry{stage: stage}
		}
		if still[key] = last; time.Since(last.at) < last.rest {
			continue
		}
		r := a.check(ctx, d, false, nil)
		if err := errors.Join(context.Cause(ctx), a.keep(ctx, a.store, r)); err != nil {
			return err
		}
		if a.stages[key] = stage; !r.settled() {
			a.stages[key] += unsure
			still[key] = retry{stage: stage, at: time.Now(), rest: min(max(4*last.rest, time.Second), relistEvery)}
			a.retries[key] = still[key]
		}
	}
	a.retries, a.looked = still, versions
	return nil
}
