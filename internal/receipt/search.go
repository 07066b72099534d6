package receipt

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
	"github.com/droverdb/drover/entities/fanout"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/internal/snapshot"
)

// Selector picks one of the namespaces that have had a name. Cluster and ID may be empty.
type Selector struct {
	Namespace, Cluster, ID string
}

// Known is what one cluster has on record under a name.
type Known struct {
	Deletions []Deletion `json:"deletions,omitempty"`
	Moves     []Move     `json:"moves,omitempty"`
	// Living is the namespace that it serves under the name, if there is one.
	Living *Subject `json:"living,omitempty"`
	// Grace is set while that one is closed for a grace period.
	Grace deletion.Request `json:"grace,omitzero"`
}

func (s *Service) known(ctx context.Context, _ fleet.Place, namespace string) (known Known, err error) {
	if err := cmp.Or(fleet.CheckNamespace(namespace), s.catchUp(ctx)); err != nil {
		return known, err
	}
	record, _ := s.ports.Journal.Namespaces.Get(namespace)
	present, deleting := s.ports.Host.Lookup(namespace)
	known.Deletions = s.deletions(namespace)
	if present && record.Role() == custody.RoleServing {
		if deleting && !slices.ContainsFunc(known.Deletions, func(d Deletion) bool { return d.FinishedAt.IsZero() }) {
			// An earlier deletion of the name must not stand in for this one.
			return Known{}, fault.Unavailable.Errorf("the deletion of %s has only just begun: try again", namespace)
		}
		if !deleting {
			known.Living = &Subject{Namespace: namespace}
		}
		if record.Closed() {
			known.Grace = record.Deletion.Request
		}
		if t := record.Tenure; !deleting && t != nil {
			known.Living.Incarnation, known.Living.Epoch, known.Living.History = t.Incarnation, t.Epoch, t.History
		}
	}
	for _, m := range s.moves.Find(namespace) {
		known.Moves = append(known.Moves, moveOf(&m))
	}
	if m := record.Migration; m != nil && !m.Active() {
		known.Moves = append(known.Moves, moveOf(m))
	}
	return known, nil
}

// candidate is one of the namespaces that have had a name.
type candidate struct {
	Deletion
	// holder is the cluster that has its record, if any has, and livesOn the one that serves it.
	holder, livesOn string
	// dueAt is set while it is closed for a grace period.
	dueAt time.Time
	// lastSeen is set if only its snapshots or moves are known, and movedIn if only moves inside that cluster.
	lastSeen time.Time
	movedIn  string
	stored   *Receipt
	moves    []Move
	keptIn   []string
	until    time.Time
}

func (c *candidate) id() string { return cmp.Or(c.Incarnation, c.key(), "on-"+c.livesOn+c.movedIn) }

func (c *candidate) ref() Ref {
	return Ref{Namespace: c.Namespace, ID: c.id(), Cluster: cmp.Or(c.Cluster, c.livesOn), DeletedAt: c.StartedAt}
}

func (c *candidate) clusters() []string {
	all := append(c.History.Clusters.Names(), c.Cluster, c.livesOn, c.movedIn)
	for _, m := range c.moves {
		if all = append(all, m.Origin.Cluster); m.Phase == migration.Completed {
			all = append(all, m.Destination.Cluster)
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(all))), func(cluster string) bool { return cluster == "" })
}

func (c *candidate) keep(in storedDocument) {
	if !slices.Contains(c.keptIn, in.store) {
		c.keptIn = append(c.keptIn, in.store)
	}
	if c.until.IsZero() || in.Deletion != nil || c.Cluster == "" && in.until.Before(c.until) {
		c.until = in.until
	}
}

// found is all that the clusters and this node's stores know of a name.
type found struct {
	namespace string
	// candidates has the deleted ones first, and the newest first.
	candidates []*candidate
	silent     map[string]error
	unreadable []Item
}

// search also finds, with bySnapshots, the namespaces of which only snapshots are left.
func (s *Service) search(ctx context.Context, namespace string, bySnapshots bool) (*found, error) {
	if err := fleet.CheckNamespace(namespace); err != nil {
		return nil, err
	}
	f := &found{namespace: namespace, silent: map[string]error{}}
	var documents []storedDocument
	var snapshots []fanout.Reply[string, []snapshot.Entry]
	var reading sync.WaitGroup
	reading.Go(func() { documents, f.unreadable = s.readStores(ctx, namespace) })
	if bySnapshots {
		reading.Go(func() {
			snapshots = fanout.Ask(ctx, s.storeNames(), lookLimit, func(ctx context.Context, name string) ([]snapshot.Entry, error) {
				return s.ports.Stores[name].List(ctx, "")
			})
		})
	}
	replies := fanout.Ask(ctx, s.ports.Clusters(), askLimit, func(ctx context.Context, cluster string) (Known, error) {
		return s.calls.Known(ctx, fleet.Place{Cluster: cluster}, namespace)
	})
	reading.Wait()
	if err := replies[0].Err; err != nil {
		// Another cluster's namespace must not stand in for this one's.
		return nil, fault.Unavailable.Errorf("cluster %s cannot say what it knows of %s: %w", replies[0].From, namespace, err)
	}

	moves := map[string]Move{}
	for _, r := range replies {
		f.addKnown(r, moves)
	}
	for _, d := range documents {
		if d.Move != nil {
			moves[d.Move.UID] = merged(*d.Move, moves[d.Move.UID])
		} else {
			f.addStored(d)
		}
	}
	for _, r := range snapshots {
		f.addSnapshots(r)
	}
	f.addMoves(moves, documents)
	return f, nil
}

func (f *found) first(match func(*candidate) bool) *candidate {
	if i := slices.IndexFunc(f.candidates, match); i >= 0 {
		return f.candidates[i]
	}
	return nil
}

// deleted returns the candidate of a deletion, which may be new.
func (f *found) deleted(d Deletion) *candidate {
	c := f.first(func(c *candidate) bool { return c.livesOn == "" && c.key() == d.key() })
	if c == nil {
		c = &candidate{Deletion: d}
		f.candidates = append(f.candidates, c)
	}
	return c
}

func (f *found) addKnown(r fanout.Reply[string, Known], moves map[string]Move) {
	if r.Err != nil {
		f.silent[r.From] = r.Err
		return
	}
	for _, d := range r.Value.Deletions {
		if c := f.deleted(d); c.holder == "" || c.Erasure == nil && d.Erasure != nil {
			c.Deletion, c.holder = d, r.From
		}
	}
	if living := r.Value.Living; living != nil {
		grace := r.Value.Grace
		f.candidates = append(f.candidates, &candidate{Deletion: Deletion{Subject: *living, By: grace.By, StartedAt: grace.At}, livesOn: r.From, dueAt: grace.DueAt})
	}
	for _, m := range r.Value.Moves {
		moves[m.UID] = merged(m, moves[m.UID])
	}
}

// merged is for a move that was settled at its destination, which alone knows by whom.
func merged(m, other Move) Move {
	m.SettledBy = cmp.Or(m.SettledBy, other.SettledBy)
	return m
}

func (f *found) addStored(d storedDocument) {
	c := f.deleted(d.Deletion.Deletion)
	if c.keep(d); c.stored != nil && !d.Deletion.CheckedAt.After(c.stored.CheckedAt) {
		return
	}
	if c.stored = d.Deletion; c.holder == "" {
		c.Deletion = d.Deletion.Deletion
	}
}

// of returns the candidate of an incarnation, which may be new.
func (f *found) of(incarnation string, seen time.Time) *candidate {
	c := f.first(func(c *candidate) bool { return c.Incarnation == incarnation })
	if c == nil {
		c = &candidate{Deletion: Deletion{Subject: Subject{Namespace: f.namespace, Incarnation: incarnation}}}
		f.candidates = append(f.candidates, c)
	}
	if seen.After(c.lastSeen) {
		c.lastSeen = seen
	}
	return c
}

func (f *found) addSnapshots(r fanout.Reply[string, []snapshot.Entry]) {
	if r.Err != nil && !slices.ContainsFunc(f.unreadable, func(i Item) bool { return i.Store == r.From }) {
		f.unreadable = append(f.unreadable, Item{Kind: History, Store: r.From}.because("its snapshots cannot be listed", r.Err))
	}
	for _, entry := range r.Value {
		if info := entry.Info; info.Namespace == f.namespace {
			if c := f.of(info.Incarnation, info.CreatedAt); c.Cluster == "" && c.livesOn == "" && c.holder == "" && c.stored == nil && info.Epoch >= c.Epoch {
				c.Epoch, c.History = info.Epoch, info.History.Left(info.Epoch, info.Epoch, info.Origin.Cluster)
			}
		}
	}
}

// addMoves gives a move without an incarnation to the namespace that was next to be deleted after living on its cluster.
func (f *found) addMoves(moves map[string]Move, documents []storedDocument) {
	oldestFirst := func(a, b Move) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.UID, b.UID)) }
	ordered := slices.SortedFunc(maps.Values(moves), oldestFirst)
	slices.SortStableFunc(f.candidates, compareCandidates)
	owners := map[string]*candidate{}
	for _, m := range ordered {
		if m.Incarnation != "" {
			c := f.of(m.Incarnation, m.EndedAt)
			owners[m.UID], c.moves = c, append(c.moves, m)
		}
	}
	for _, m := range ordered {
		if m.Incarnation != "" {
			continue
		}
		var owner *candidate
		for _, c := range f.candidates {
			if slices.Contains(c.clusters(), m.Origin.Cluster) && (c.Cluster == "" && owner == nil || c.Cluster != "" && c.StartedAt.After(m.CreatedAt)) {
				owner = c
			}
		}
		if owner == nil {
			owner = &candidate{Deletion: Deletion{Subject: Subject{Namespace: f.namespace}}, movedIn: m.Origin.Cluster, lastSeen: m.EndedAt}
			f.candidates = append(f.candidates, owner)
		}
		owners[m.UID], owner.moves = owner, append(owner.moves, m)
	}
	for _, d := range documents {
		if d.Move != nil && owners[d.Move.UID].Cluster == "" {
			owners[d.Move.UID].keep(d)
		}
	}
	for _, c := range f.candidates {
		slices.SortFunc(c.moves, oldestFirst)
	}
	slices.SortStableFunc(f.candidates, compareCandidates)
}

func compareCandidates(a, b *candidate) int {
	return cmp.Or(b.StartedAt.Compare(a.StartedAt), cmp.Compare(b.livesOn, a.livesOn), b.lastSeen.Compare(a.lastSeen))
}

// choose returns the first that the selector accepts, and one candidate for each other id.
func (f *found) choose(which Selector) (chosen *candidate, others []*candidate, _ error) {
	all := slices.DeleteFunc(slices.Clone(f.candidates), func(c *candidate) bool { return c.livesOn != "" && len(c.moves) == 0 && c.dueAt.IsZero() })
	i := slices.IndexFunc(all, func(c *candidate) bool {
		return cmp.Or(which.ID, c.id()) == c.id() && (which.Cluster == "" || c.Cluster == which.Cluster || c.Cluster == "" && slices.Contains(c.clusters(), which.Cluster))
	})
	if i < 0 {
		return nil, nil, f.nothing(which)
	}
	met := map[string]bool{all[i].id(): true}
	for _, c := range all {
		if !met[c.id()] {
			met[c.id()], others = true, append(others, c)
		}
	}
	return all[i], others, nil
}

func (f *found) nothing(which Selector) error {
	what := "receipt of " + which.Namespace
	if which.ID != "" || which.Cluster != "" {
		what = "such " + what
	}
	missing := slices.Sorted(maps.Keys(f.silent))
	for _, item := range f.unreadable {
		missing = append(missing, "store "+item.Store+" ("+item.Detail+")")
	}
	if len(missing) > 0 {
		return fault.Unavailable.Errorf("found no %s, but these could not be asked: %s", what, strings.Join(missing, ", "))
	}
	return fault.NotFound.Errorf("there is no %s: no cluster or store has a deletion or a move of it on record", what)
}

// Get returns a receipt, and names those of the other namespaces that have had the name.
func (s *Service) Get(ctx context.Context, which Selector) (Receipt, []Ref, error) {
	f, err := s.search(ctx, which.Namespace, true)
	if err != nil {
		return Receipt{}, nil, err
	}
	chosen, others, err := f.choose(which)
	if err != nil {
		return Receipt{}, nil, err
	}
	refs := make([]Ref, len(others))
	for i, c := range others {
		refs[i] = c.ref()
	}
	return s.receiptOf(ctx, f, chosen), refs, nil
}

// OfDeletion returns the receipt of a cluster's deletion that started at a time. An empty cluster means this one.
func (s *Service) OfDeletion(ctx context.Context, cluster, namespace string, started time.Time) (Receipt, error) {
	f, err := s.search(ctx, namespace, false)
	if err != nil {
		return Receipt{}, err
	}
	cluster = cmp.Or(cluster, s.ports.Self.Cluster)
	c := f.first(func(c *candidate) bool { return c.Cluster == cluster && c.StartedAt.Equal(started) })
	if c == nil {
		return Receipt{}, f.nothing(Selector{Namespace: namespace, Cluster: cluster})
	}
	return s.receiptOf(ctx, f, c), nil
}

func (s *Service) receiptOf(ctx context.Context, f *found, c *candidate) (r Receipt) {
	switch {
	case c.holder == "" && c.stored != nil:
		r, r.FromStore = *c.stored, true
	case c.livesOn != "" || c.Cluster == "" && c.Incarnation == "":
		r = Receipt{Deletion: c.Deletion, CheckedAt: time.Now().UTC()}
		if !c.dueAt.IsZero() {
			r.Remaining = []Item{{Kind: Cluster, Cluster: c.livesOn, ExpiresAt: c.dueAt, Note: "it is closed for a grace period, and nothing has been removed"}}
		}
		for _, cluster := range slices.Sorted(maps.Keys(f.silent)) {
			r.Unchecked = append(r.Unchecked, silence(Cluster, fleet.Place{Cluster: cluster}, f.silent[cluster]))
		}
	default:
		r = s.check(ctx, c.Deletion, false, f.silent)
		if r.recall(c.stored); r.Erasure.Running() {
			erasure := *r.Erasure
			erasure.Left = r.leftAfter(erasure.Left, s.ports.Clusters())
			r.Erasure = &erasure
		}
	}
	r.Clusters = slices.Compact(slices.Sorted(slices.Values(slices.Concat(r.Clusters, c.clusters()))))
	r.Unchecked = slices.Concat(r.Unchecked, f.unreadable)
	r.ID, r.Moves, r.KeptIn, r.KeptUntil = c.id(), c.moves[max(0, len(c.moves)-maxItems):], c.keptIn, c.until
	return r
}
