package journal

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/features"
	"github.com/droverdb/drover/internal/index"
)

// writeLimit bounds one Update or Delete. Without a quorum, the host would
// take 25 seconds to give up.
const writeLimit = 10 * time.Second

// keptChanges is how many changes a table remembers, unless it has more records.
const keptChanges = 1024

// Table is the records of one kind. Values that Get and List return are shared:
// do not change them.
type Table[T any] struct {
	journal *Journal
	prefix  string
	// needs is the feature that a node must have to serve beside these records,
	// and everywhere reports whether all nodes have it. Most tables need none.
	needs      features.Feature
	everywhere func(features.Feature) bool

	// The view's lock guards the rest. Keys are without the prefix.
	values  map[string]*T
	damaged map[string]error
	// changes has the keys of the last changes, of which the latest made version.
	changes []string
	version uint64
}

// NewTable returns the table of one kind. The kind is stored: never change it.
func NewTable[T any](j *Journal, kind string) *Table[T] {
	t := &Table[T]{journal: j, prefix: kind + "/", values: map[string]*T{}, damaged: map[string]error{}, version: 1}
	j.view.register(t)
	return t
}

// NewFeatureTable returns the table of a kind that no node may ignore. Nothing is
// written to it until everywhere says that every node has the feature. An older
// node that joins after that cannot read its entries, and so serves nothing.
func NewFeatureTable[T any](j *Journal, kind string, needs features.Feature, everywhere func(features.Feature) bool) *Table[T] {
	t := NewTable[T](j, kind)
	t.needs, t.everywhere = needs, everywhere
	return t
}

// Get returns a record as this node has applied it.
func (t *Table[T]) Get(key string) (value T, ok bool) {
	t.journal.view.mu.RLock()
	defer t.journal.view.mu.RUnlock()
	if found := t.values[key]; found != nil {
		return *found, true
	}
	return value, false
}

// List returns every record as this node has applied it, sorted by key.
func (t *Table[T]) List() []T {
	t.journal.view.mu.RLock()
	defer t.journal.view.mu.RUnlock()
	values := make([]T, 0, len(t.values))
	for _, key := range slices.Sorted(maps.Keys(t.values)) {
		values = append(values, *t.values[key])
	}
	return values
}

// Since returns what has changed after a version. It serves Drover's own indexes.
func (t *Table[T]) Since(version uint64) index.Delta[T] {
	t.journal.view.mu.RLock()
	defer t.journal.view.mu.RUnlock()
	behind := t.version - version
	if behind > uint64(len(t.changes)) {
		return index.Delta[T]{Version: t.version, Whole: true, Set: maps.Clone(t.values)}
	}
	delta := index.Delta[T]{Version: t.version, Set: map[string]*T{}}
	for _, key := range t.changes[uint64(len(t.changes))-behind:] {
		if value := t.values[key]; value != nil {
			delta.Set[key] = value
		} else {
			delta.Removed = append(delta.Removed, key)
		}
	}
	return delta
}

// Err reports a record that cannot be read, and so is missing from Get and List.
func (t *Table[T]) Err() error {
	t.journal.view.mu.RLock()
	defer t.journal.view.mu.RUnlock()
	return cmp.Or(t.damage(), firstError(t.journal.view.unreadable))
}

func (t *Table[T]) damage() error { return firstError(t.damaged) }

func (t *Table[T]) set(key string, last *link) {
	key, ours := strings.CutPrefix(key, t.prefix)
	if !ours {
		return
	}
	delete(t.values, key)
	delete(t.damaged, key)
	if value, err := valueOf[T](last); err != nil {
		t.damaged[key] = err
	} else if last.Value != nil {
		t.values[key] = &value
	}
	t.changes, t.version = append(t.changes, key), t.version+1
	// For a reader that is further behind, reading the table whole costs no more.
	t.changes = t.changes[max(0, len(t.changes)-max(len(t.values), keptChanges)):]
}

func valueOf[T any](l *link) (value T, err error) {
	if l.Value != nil {
		if err := json.Unmarshal(l.Value, &value); err != nil {
			return value, fmt.Errorf("journal record %.200q is damaged: %w", l.Key, err)
		}
	}
	return value, nil
}

// Update changes a record by compare-and-set, from any node. change gets a
// private copy, the zero T if there is none, and runs again whenever another
// writer won. If it changes nothing, nothing is written. After an error that is
// not change's own, the write may or may not have happened. Fields that T lacks
// are kept: see unknown.go.
func (t *Table[T]) Update(ctx context.Context, key string, change func(*T) error) (T, error) {
	var result T
	err := t.journal.write(ctx, t.prefix+key, t.needs, func(last *link) (json.RawMessage, bool, error) {
		var err error
		if result, err = valueOf[T](last); err != nil {
			return nil, false, err
		}
		before, err := json.Marshal(result)
		if err != nil {
			return nil, false, err
		}
		if err := change(&result); err != nil {
			return nil, false, err
		}
		after, err := json.Marshal(result)
		if err != nil || bytes.Equal(before, after) {
			return nil, false, err
		}
		if last.Value == nil && t.needs != "" && !t.everywhere(t.needs) {
			return nil, false, fault.Conflict.Errorf("%s waits until every node of the cluster runs this version of Drover: see `drover doctor`", t.needs.Description())
		}
		if last.Value != nil && !bytes.Equal(before, last.Value) {
			after = keepUnknown(reflect.TypeFor[T](), last.Value, after)
		}
		return after, true, nil
	})
	return result, err
}

// Delete removes a record if it exists and when says so, by compare-and-set. It
// leaves one with a field at its top that T lacks, since when has not seen all of it.
func (t *Table[T]) Delete(ctx context.Context, key string, when func(T) bool) error {
	return t.journal.write(ctx, t.prefix+key, t.needs, func(last *link) (json.RawMessage, bool, error) {
		value, err := valueOf[T](last)
		return nil, err == nil && last.Value != nil && when(value) && !hasUnknown(reflect.TypeFor[T](), last.Value), err
	})
}

// write appends the link that next derives from the last one, until it wins.
func (j *Journal) write(ctx context.Context, key string, needs features.Feature, next func(last *link) (value json.RawMessage, write bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, writeLimit)
	defer cancel()
	if err := j.catchUp(ctx); err != nil {
		return err
	}
	for {
		last := j.view.chain(key).last()
		value, write, err := next(last)
		if err != nil || !write {
			return err
		}
		if len(value) > maxRecordBytes {
			return fault.Invalid.Errorf("journal record %q would take %d bytes, and the limit is %d", key, len(value), maxRecordBytes)
		}
		ours := envelope{Format: formatFor(needs), Needs: needs, Key: key, Seq: last.Seq + 1, Prev: last.Index, Nonce: rand.Text(), At: time.Now().UTC(), Value: value}
		payload, err := json.Marshal(ours)
		if err != nil {
			return err
		}
		// The loser of a race gets only an error string, so read back who won.
		createErr := j.log.Create(ctx, ours.id(), payload)
		if createErr == nil {
			j.Refresh()
		} else if err := j.catchUp(ctx); err != nil {
			return fmt.Errorf("write journal record %q: %w", key, createErr)
		}
		chain := j.view.chain(key)
		if chain.holds(ours.Nonce) {
			return nil
		}
		if createErr != nil && chain.last().Index == last.Index {
			return fmt.Errorf("write journal record %q: %w", key, createErr)
		}
	}
}

func (j *Journal) catchUp(ctx context.Context) error {
	if err := j.log.CatchUp(ctx); err != nil {
		return fmt.Errorf("read the journal: %w", err)
	}
	j.Refresh()
	return j.Err()
}
