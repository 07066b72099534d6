package journal

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/features"
)

// writeLimit bounds one Update or Delete. Without a quorum, the host would
// take 25 seconds to give up.
const writeLimit = 10 * time.Second

// Table is the records of one kind. Values that Get and List return are shared:
// do not change them.
type Table[T any] struct {
	journal *Journal
	prefix  string
	// needs is the feature that a node must have to serve beside these records,
	// and everywhere reports whether all nodes have it. Most tables need none.
	needs      features.Feature
	everywhere func(features.Feature) bool

	mu      sync.Mutex
	view    *view
	keys    []string
	decoded map[string]decoded[T]
	err     error
}

type decoded[T any] struct {
	index uint64
	value T
}

// NewTable returns the table of one kind. The kind is stored: never change it.
func NewTable[T any](j *Journal, kind string) *Table[T] {
	t := &Table[T]{journal: j, prefix: kind + "/"}
	j.reading.Lock()
	defer j.reading.Unlock()
	*j.tables = append(*j.tables, t)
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
func (t *Table[T]) Get(key string) (T, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.decode()
	d, ok := t.decoded[t.prefix+key]
	return d.value, ok
}

// List returns every record as this node has applied it, sorted by key.
func (t *Table[T]) List() []T {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.decode()
	values := make([]T, len(t.keys))
	for i, key := range t.keys {
		values[i] = t.decoded[key].value
	}
	return values
}

// Err reports a record that cannot be read, and so is missing from Get and List.
func (t *Table[T]) Err() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.decode()
	return t.err
}

func (t *Table[T]) decode() {
	view := t.journal.view.Load()
	if view == t.view {
		return
	}
	before := t.decoded
	t.view, t.keys, t.decoded, t.err = view, nil, make(map[string]decoded[T], len(before)), view.err
	for key, chain := range view.chains {
		last := chain.last()
		if last.Value == nil || !strings.HasPrefix(key, t.prefix) {
			continue
		}
		d := before[key]
		if d.index != last.Index {
			value, err := valueOf[T](last)
			if err != nil {
				t.err = err
				continue
			}
			d = decoded[T]{index: last.Index, value: value}
		}
		t.keys, t.decoded[key] = append(t.keys, key), d
	}
	slices.Sort(t.keys)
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
		last := j.view.Load().chains[key].last()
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
		chain := j.view.Load().chains[key]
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
