package stores

import (
	"context"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

// parallelCalls bounds the small calls that one listing or sweep has running.
const parallelCalls = 16

// listedEntry is an entry's object, and what it held while its owner had these damaged objects.
type listedEntry struct {
	object object
	noted  []string
	entry  snapshot.Entry
}

// ownerView is what one listing knows of an owner.
type ownerView struct {
	// notes are all the store's, and noted has the keys of the owner's, sorted.
	notes     notes
	noted     []string
	manifests func() ([]object, error)
	// opening keeps one manifest in memory at a time.
	opening *sync.Mutex
}

// List reads an entry once for a list of all, and every time that its name is asked for.
// While an owner has damaged objects, it reads its manifests as often, to see which need them.
func (r *remote) List(ctx context.Context, name string) ([]snapshot.Entry, error) {
	prefix := entriesPrefix
	if name != "" {
		if err := fleet.CheckName("snapshot", name); err != nil {
			return nil, err
		}
		prefix += name + "/"
	}
	objects, err := r.bucket.list(ctx, prefix)
	var found notes
	if err == nil && len(objects) > 0 {
		found, err = r.notesBelow(ctx, ownersPrefix)
	}
	if err != nil {
		return nil, named(r.name, err)
	}
	known := r.recall(objects, name == "")
	entries := make([]snapshot.Entry, len(objects))
	views, opening := map[owner]*ownerView{}, new(sync.Mutex)
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i, o := range objects {
		names, ok := parseEntryKey(o.key)
		if !ok {
			continue
		}
		of := ownerOf(names)
		if views[of] == nil {
			views[of] = &ownerView{
				notes: found, noted: found.on(of), opening: opening,
				manifests: sync.OnceValues(func() ([]object, error) { return r.bucket.list(running, of.manifests()) }),
			}
		}
		view := views[of]
		if was, ok := known[o.key]; ok && slices.Equal(was.noted, view.noted) {
			entries[i] = was.entry
			continue
		}
		group.Go(func() error {
			err := fault.Contain(func() (err error) {
				entries[i], err = r.examine(running, o, names, view)
				return err
			})
			if fault.KindOf(err) == fault.NotFound {
				return nil // It has been removed since it was listed.
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, named(r.name, err)
	}
	return slices.DeleteFunc(entries, func(e snapshot.Entry) bool { return e.Info.UID == "" }), nil
}

// recall returns the entries that need not be read again, and forgets those that have gone or changed.
func (r *remote) recall(objects []object, all bool) map[string]listedEntry {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !all {
		for _, o := range objects {
			delete(r.listed, o.key)
		}
		return nil
	}
	still := map[string]listedEntry{}
	for _, o := range objects {
		if was, ok := r.listed[o.key]; ok && was.object.size == o.size && was.object.written.Equal(o.written) {
			still[o.key] = was
		}
	}
	r.listed = maps.Clone(still)
	return still
}

func (r *remote) examine(ctx context.Context, o object, names snapshot.Info, view *ownerView) (snapshot.Entry, error) {
	// In this order, a snapshot that is being removed does not look damaged.
	manifests, err := view.manifests()
	if err != nil {
		return snapshot.Entry{}, err
	}
	e, unusable, err := r.readEntry(ctx, names)
	if err != nil {
		return snapshot.Entry{}, err
	}
	e.Info.Store = r.name
	if key := manifestKey(names); unusable == nil && !slices.ContainsFunc(manifests, func(m object) bool { return m.key == key }) {
		unusable = damaged(names.Name, "its manifest is missing")
	}
	if unusable != nil {
		return entryOf(e.Info, unusable), nil
	}
	if len(view.noted) > 0 {
		view.opening.Lock()
		defer view.opening.Unlock()
		if unusable, err = r.knownDamage(ctx, names, view.notes); err != nil {
			return snapshot.Entry{}, err
		}
	}
	listed := listedEntry{object: o, noted: view.noted, entry: entryOf(e.Info, unusable)}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listed[o.key] = listed
	return listed.entry, nil
}
