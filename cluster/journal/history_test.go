package journal_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/internal/index"
)

// changeLog is a log of one node that says what has changed, as the host's does.
type changeLog struct {
	mu      sync.Mutex
	index   uint64
	entries map[string]journal.Entry
	created []journal.Entry
	removed []uint64
	lost    bool
	// handedOut counts the entries that the journal has been given.
	handedOut int
}

func newChangeLog() *changeLog { return &changeLog{entries: map[string]journal.Entry{}} }

func (l *changeLog) Entries() []journal.Entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handedOut += len(l.entries)
	return slices.Collect(maps.Values(l.entries))
}

func (l *changeLog) Changes() (created []journal.Entry, removed []uint64, complete bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	created, removed, complete = l.created, l.removed, !l.lost
	l.created, l.removed, l.lost, l.handedOut = nil, nil, false, l.handedOut+len(created)
	return created, removed, complete
}

func (l *changeLog) CatchUp(context.Context) error { return nil }

func (l *changeLog) Create(_ context.Context, id string, payload []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, exists := l.entries[id]; exists {
		return errExists
	}
	l.index++
	l.entries[id] = journal.Entry{ID: id, Index: l.index, Payload: payload}
	l.created = append(l.created, l.entries[id])
	return nil
}

func (l *changeLog) Remove(_ context.Context, entry journal.Entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries[entry.ID].Index == entry.Index {
		delete(l.entries, entry.ID)
		l.removed = append(l.removed, entry.Index)
	}
	return nil
}

func TestAWriteCostsTheSameAfterTenThousandRecords(t *testing.T) {
	type work struct{ entries, terms, allocations int }
	measure := func(history int) (w work) {
		log := newChangeLog()
		j := journal.New(log)
		table := journal.NewTable[int](j, "number")
		byValue := index.New(table, func(n *int) string { w.terms++; return fmt.Sprint(*n) })
		write := func(key string) {
			_, err := table.Update(t.Context(), key, func(n *int) error { *n++; return nil })
			require.NoError(t, err)
		}
		for i := range history {
			write(fmt.Sprint(i))
		}
		require.Len(t, byValue.All(), history)
		log.handedOut, w.terms = 0, 0

		w.allocations = int(testing.AllocsPerRun(20, func() {
			write("busy")
			require.NoError(t, table.Err())
			require.Empty(t, byValue.Find("none"))
			require.NoError(t, j.Compact(t.Context(), time.Now().Add(time.Minute)))
			j.Refresh()
		}))
		w.entries = log.handedOut
		return w
	}
	young, old := measure(10), measure(10_000)
	require.Equal(t, young.entries, old.entries)
	require.Equal(t, young.terms, old.terms)
	require.InEpsilon(t, young.allocations, old.allocations, 0.2)
}

// The entries are stale, damaged and removed in ways that no writer would choose.
func TestAJournalThatFollowsChangesEqualsOneThatStartsAnew(t *testing.T) {
	for seed := range uint64(5) {
		random, log := rand.New(rand.NewPCG(seed, 0)), newChangeLog()
		j := journal.New(log)
		table := journal.NewTable[int](j, "number")
		odd := func(n *int) string { return []string{"", fmt.Sprintf("%06d", *n)}[*n%2] }
		prompt, late := index.New(table, odd), index.New(table, odd)
		for step := range 4000 {
			key, seq := fmt.Sprint("number/", random.IntN(4)), random.IntN(5)
			id := fmt.Sprint(key, "/", seq)
			switch value := []string{`,"value":"text"`, "", fmt.Sprint(`,"value":`, step)}[min(random.IntN(12), 2)]; random.IntN(40) {
			case 0:
				_ = log.Create(t.Context(), id, []byte("{"))
			case 1:
				log.created, log.removed, log.lost = nil, nil, true
			default:
				previous := log.entries[fmt.Sprint(key, "/", random.IntN(5))].Index
				if log.Create(t.Context(), id, fmt.Appendf(nil, `{"format":1,"key":%q,"seq":%d,"prev":%d%s}`, key, seq, previous, value)) != nil {
					require.NoError(t, log.Remove(t.Context(), log.entries[id]))
				}
			}
			if random.IntN(3) == 0 {
				continue
			}
			j.Refresh()
			fresh := journal.NewTable[int](journal.New(struct{ journal.Log }{log}), "number")
			require.Equal(t, fresh.List(), table.List(), "seed %d, step %d", seed, step)
			require.Equal(t, fmt.Sprint(fresh.Err()), fmt.Sprint(table.Err()), "seed %d, step %d", seed, step)
			want := slices.DeleteFunc(fresh.List(), func(n int) bool { return n%2 == 0 })
			slices.Sort(want)
			require.Equal(t, want, prompt.All(), "seed %d, step %d", seed, step)
			if step < 10 || step > 3990 {
				require.Equal(t, want, late.All(), "seed %d, step %d", seed, step)
			}
		}
	}
}
