package stores

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/snapshot"
)

// notes has the keys of objects that a reader has found damaged, and when by the store's clock.
type notes map[string]time.Time

// notesBelow returns those on the objects below a prefix.
func (r *remote) notesBelow(ctx context.Context, prefix string) (notes, error) {
	objects, err := r.bucket.list(ctx, damagedPrefix+prefix)
	found := notes{}
	for _, o := range objects {
		found[strings.TrimPrefix(o.key, damagedPrefix)] = o.written
	}
	return found, err
}

func (n notes) has(key string) bool {
	_, noted := n[key]
	return noted
}

// on returns the keys of an owner's damaged objects, sorted.
func (n notes) on(o owner) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(n)), func(key string) bool { return !strings.HasPrefix(key, o.prefix()) })
}

// latest is zero if there is no note.
func (n notes) latest() (at time.Time) {
	for _, written := range n {
		if written.After(at) {
			at = written
		}
	}
	return at
}

// noting returns the error of a read of one of a snapshot's objects. If that is
// damage, it first tells every node of it. A reader need not be allowed to write.
func (r *remote) noting(ctx context.Context, info snapshot.Info, key string, readErr error) error {
	if !errors.Is(readErr, errDamaged) {
		return readErr
	}
	if err := r.bucket.put(ctx, damagedPrefix+key, nil, keep); err != nil {
		return fmt.Errorf("%w; lists will not show this, because the store took no note of it: %s", readErr, err.Error())
	}
	// What a sweep has taken from under a reader is not damage, and no later sweep may come for the note.
	if _, _, err := r.readEntry(ctx, info); fault.KindOf(err) == fault.NotFound {
		return errors.Join(fault.Permanent.Errorf("snapshot %s has been removed", info.Name), r.bucket.remove(ctx, damagedPrefix+key))
	}
	return readErr
}

// notedChunks returns the names of the snapshot's chunks that have a note, sorted.
func (f *remoteFiles) notedChunks(found notes) (names []string) {
	chunks := ownerOf(f.Manifest.Info).chunks()
	for b := range f.allBlocks {
		if found.has(chunks + b.Chunk) {
			names = append(names, b.Chunk)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// recheck reads again what was found damaged, and withdraws the note of each object
// that is whole now. So a store that has been repaired, or that only faltered, costs no snapshot.
func (f *remoteFiles) recheck(ctx context.Context) error {
	info := f.Manifest.Info
	found, err := f.store.notesBelow(ctx, ownerOf(info).prefix())
	if err != nil || len(found) == 0 {
		return err
	}
	withdraw := func(key string) {
		if found.has(key) {
			_ = f.store.bucket.remove(ctx, damagedPrefix+key) // A reader need not be allowed to write.
		}
	}
	withdraw(manifestKey(info))
	var s scratch
	for _, name := range f.notedChunks(found) {
		if _, err := f.fetchChunk(ctx, name, &s); err != nil {
			return err
		}
		withdraw(ownerOf(info).chunks() + name)
	}
	return nil
}

// knownDamage returns what keeps a snapshot from being restored, as far as notes and its manifest tell.
func (r *remote) knownDamage(ctx context.Context, names snapshot.Info, found notes) (damage, _ error) {
	files, err := r.open(ctx, names)
	if fault.KindOf(err) == fault.Permanent {
		return err, nil
	} else if err != nil {
		return nil, err
	}
	if chunks := files.notedChunks(found); len(chunks) > 0 {
		return damaged(names.Name, "%s%s was found changed or missing", ownerOf(names).chunks(), chunks[0]), nil
	}
	return nil, nil
}
