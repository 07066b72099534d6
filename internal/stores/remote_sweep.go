package stores

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/droverdb/drover/entities/fault"
)

// unmarkWithin is how long a sweep that was stopped tries to remove its marker, for which a Put would wait.
const unmarkWithin = 3 * time.Second

// Sweep uses this node's clock only to choose where to look.
func (r *remote) Sweep(ctx context.Context) error {
	objects, err := r.bucket.list(ctx, workPrefix)
	if err != nil {
		return named(r.name, err)
	}
	due, busy, littered := map[owner]bool{}, map[owner]bool{}, false
	for _, o := range objects {
		old := r.now().Sub(o.written) > leaseTime
		switch m, ok := parseMarker(o.key); {
		case ok && (old || m.kind == removed):
			due[m.owner] = true
		case ok && m.kind == putting:
			busy[m.owner] = true
		case old && strings.HasPrefix(o.key, temporaryPrefix):
			littered = true
		}
	}
	if littered {
		err = r.removeTemporaries(ctx)
	}
	if len(due) > 0 {
		// A later format may use objects that this one would take for rubbish.
		if _, err := r.identify(ctx, false); err != nil {
			return named(r.name, err)
		}
	}
	for o := range due {
		if busy[o] {
			continue
		}
		if sweepErr := r.sweepOwner(ctx, o); sweepErr != nil {
			err = errors.Join(err, fmt.Errorf("free the room of namespace %s: %w", o.namespace, sweepErr))
			if fault.KindOf(sweepErr) != fault.Permanent {
				break
			}
		}
	}
	return named(r.name, err)
}

// removeTemporaries writes one of its own, to learn the store's time.
func (r *remote) removeTemporaries(ctx context.Context) error {
	own := temporaryPrefix + rand.Text()
	if err := r.bucket.put(ctx, own, nil, replace); err != nil {
		return err
	}
	objects, err := r.bucket.list(ctx, workPrefix)
	if i := slices.IndexFunc(objects, func(o object) bool { return o.key == own }); i >= 0 {
		for _, o := range objects {
			if strings.HasPrefix(o.key, temporaryPrefix) && objects[i].written.Sub(o.written) > leaseTime {
				err = errors.Join(err, r.bucket.remove(ctx, o.key))
			}
		}
	}
	return errors.Join(err, r.bucket.remove(ctx, own))
}

func (r *remote) sweepOwner(ctx context.Context, o owner) error {
	own := marker{kind: sweeping, owner: o, id: rand.Text()}
	err := r.leased(ctx, own, func(l *lease) error {
		// Only markers from before the search are removed after it.
		live, left, err := l.others(ctx)
		if err != nil || len(left) == 0 || slices.ContainsFunc(live, func(m marker) bool { return m.kind == putting }) {
			return err
		}
		rubbish, err := r.findRubbish(ctx, o)
		if err := errors.Join(l.removeRubbish(ctx, rubbish), err); err != nil {
			return err
		}
		return l.removeMarkers(ctx, left)
	})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unmarkWithin)
	defer cancel()
	return errors.Join(err, r.bucket.remove(ctx, own.key()))
}

// findRubbish returns the keys of manifests that have no entry, of chunks that no other
// manifest names, and of the notes on both. If it cannot read a manifest, it returns no chunk.
func (r *remote) findRubbish(ctx context.Context, o owner) (rubbish []string, _ error) {
	objects, err := r.bucket.list(ctx, o.prefix())
	if err != nil {
		return nil, err
	}
	used := map[string]bool{}
	for _, listed := range objects {
		names, ok := o.parseManifestKey(listed.key)
		if !ok {
			continue
		}
		files, err := r.open(ctx, names)
		if fault.KindOf(err) == fault.NotFound {
			// A proxy may answer 404 for anything, but cannot make up a listing.
			var entries []object
			key := entryKey(names)
			if entries, err = r.bucket.list(ctx, path.Dir(key)+"/"); err == nil && slices.ContainsFunc(entries, func(e object) bool { return e.key == key }) {
				err = fault.Unavailable.Errorf("%s is listed, and cannot be read", key)
			}
			if err == nil {
				rubbish = append(rubbish, listed.key)
				continue
			}
		}
		if err != nil {
			return rubbish, err
		}
		used[listed.key] = true
		for b := range files.allBlocks {
			used[o.chunks()+b.Chunk] = true
		}
	}
	for _, listed := range objects {
		if _, ok := o.parseChunkKey(listed.key); ok && !used[listed.key] {
			rubbish = append(rubbish, listed.key)
		}
	}
	found, err := r.notesBelow(ctx, o.prefix())
	for key := range found {
		if !used[key] {
			rubbish = append(rubbish, damagedPrefix+key)
		}
	}
	return rubbish, err
}

// removeRubbish takes the notes last, so that a sweep which stops leaves no damaged chunk to be used again.
func (l *lease) removeRubbish(ctx context.Context, keys []string) error {
	isNote := func(key string) bool { return strings.HasPrefix(key, damagedPrefix) }
	if err := l.removeAll(ctx, slices.DeleteFunc(slices.Clone(keys), isNote)); err != nil {
		return err
	}
	return l.removeAll(ctx, slices.DeleteFunc(keys, func(key string) bool { return !isNote(key) }))
}

// removeMarkers spares that of a Put which has begun again meanwhile.
func (l *lease) removeMarkers(ctx context.Context, left []marker) error {
	live, _, err := l.others(ctx)
	if err != nil {
		return err
	}
	var keys []string
	for _, m := range left {
		if !slices.Contains(live, m) {
			keys = append(keys, m.key())
		}
	}
	return l.removeAll(ctx, keys)
}

// removeAll stops when the lease is lost.
func (l *lease) removeAll(ctx context.Context, keys []string) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallelCalls)
	for _, key := range keys {
		if running.Err() != nil {
			break
		}
		group.Go(func() error {
			if err := l.check(); err != nil {
				return err
			}
			return fault.Contain(func() error { return l.store.bucket.remove(running, key) })
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return context.Cause(ctx)
}
