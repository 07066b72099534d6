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

// listedEntry is an entry's object, and what it held.
type listedEntry struct {
	object object
	info   snapshot.Info
}

// List reads an entry once for a list of all, and every time that its name is asked for.
func (r *remote) List(ctx context.Context, name string) ([]snapshot.Entry, error) {
	prefix := entriesPrefix
	if name != "" {
		if err := fleet.CheckName("snapshot", name); err != nil {
			return nil, err
		}
		prefix += name + "/"
	}
	objects, err := r.bucket.list(ctx, prefix)
	if err != nil {
		return nil, named(r.name, err)
	}
	known := r.recall(objects, name == "")
	entries := make([]snapshot.Entry, len(objects))
	manifests := map[owner]func() ([]object, error){}
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for i, o := range objects {
		names, ok := parseEntryKey(o.key)
		if entries[i].Info = known[o.key].info; !ok || entries[i].Info.UID != "" {
			continue
		}
		if of := ownerOf(names); manifests[of] == nil {
			manifests[of] = sync.OnceValues(func() ([]object, error) { return r.bucket.list(running, of.manifests()) })
		}
		listManifests := manifests[ownerOf(names)]
		group.Go(func() error {
			return fault.Contain(func() (err error) {
				entries[i], err = r.examine(running, o, names, listManifests)
				return err
			})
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
			delete(r.usable, o.key)
		}
		return nil
	}
	still := map[string]listedEntry{}
	for _, o := range objects {
		if was, ok := r.usable[o.key]; ok && was.object.size == o.size && was.object.written.Equal(o.written) {
			still[o.key] = was
		}
	}
	r.usable = maps.Clone(still)
	return still
}

// examine returns the zero Entry for a snapshot that has been removed since it was listed.
func (r *remote) examine(ctx context.Context, o object, names snapshot.Info, listManifests func() ([]object, error)) (snapshot.Entry, error) {
	// In this order, a snapshot that is being removed does not look damaged.
	manifests, err := listManifests()
	if err != nil {
		return snapshot.Entry{}, err
	}
	e, unusable, err := r.readEntry(ctx, names)
	if fault.KindOf(err) == fault.NotFound {
		return snapshot.Entry{}, nil
	} else if err != nil {
		return snapshot.Entry{}, err
	}
	e.Info.Store = r.name
	if key := manifestKey(names); unusable == nil && !slices.ContainsFunc(manifests, func(m object) bool { return m.key == key }) {
		unusable = damaged(names.Name, "its manifest is missing")
	}
	if unusable != nil {
		return snapshot.Entry{Info: e.Info, Unusable: unusable.Error()}, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.usable[o.key] = listedEntry{object: o, info: e.Info}
	return snapshot.Entry{Info: e.Info}, nil
}
