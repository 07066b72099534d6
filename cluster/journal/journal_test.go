package journal_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/cluster/journal"
	"github.com/droverdb/drover/entities/fault"
)

func (n *node) compact(t *testing.T, after time.Duration) error {
	n.journal.Refresh()
	return n.journal.Compact(t.Context(), time.Now().Add(after))
}

func TestRacingWritersEachWinOnce(t *testing.T) {
	const writers, each = 4, 20
	r := &raft{}
	var want []int
	var racing sync.WaitGroup
	for writer := range writers {
		n := r.node()
		for i := range each {
			want = append(want, writer*each+i)
		}
		racing.Go(func() {
			for i := range each {
				assert.NoError(t, n.add(t.Context(), writer*each+i))
			}
		})
	}
	racing.Wait()
	assert.ElementsMatch(t, want, r.list())
}

func TestTheLoserOfARaceStartsFromTheWinnersValue(t *testing.T) {
	r := &raft{}
	loser := r.node()
	loser.around = func(create func() error) error {
		require.NoError(t, r.node().add(t.Context(), 1))
		return create()
	}
	require.NoError(t, loser.add(t.Context(), 2))
	assert.Equal(t, []int{1, 2}, r.list())
}

func TestAnUnknownOutcomeIsReadBack(t *testing.T) {
	r := &raft{}
	n := r.node()
	n.around = func(func() error) error { return errLost }
	require.ErrorIs(t, n.add(t.Context(), 1), errLost)
	assert.Empty(t, r.list())

	n.around = func(create func() error) error {
		require.NoError(t, create())
		require.NoError(t, r.node().add(t.Context(), 3))
		return errLost
	}
	require.NoError(t, n.add(t.Context(), 2))
	assert.Equal(t, []int{2, 3}, r.list(), "the write is neither lost nor made twice")
}

func TestWhatChangesNothingOrIsRefusedWritesNothing(t *testing.T) {
	r := &raft{}
	n := r.node()
	require.NoError(t, n.add(t.Context(), 1))

	_, err := n.table.Update(t.Context(), "k", func(*[]int) error { return nil })
	require.NoError(t, err)
	_, err = n.table.Update(t.Context(), "k", func(list *[]int) error {
		(*list)[0] = 9
		return errLost
	})
	require.ErrorIs(t, err, errLost)
	require.NoError(t, n.table.Delete(t.Context(), "k", func([]int) bool { return false }))
	_, err = journal.NewTable[string](n.journal, "text").Update(t.Context(), "k", func(text *string) error {
		*text = strings.Repeat("x", 1<<20)
		return nil
	})
	assert.Equal(t, fault.Invalid, fault.KindOf(err))

	assert.Equal(t, []string{"list/k/1"}, r.ids())
	assert.Equal(t, [][]int{{1}}, n.table.List())
}

func TestCompactionKeepsTheLastLinkAndForgetsADeletedRecordLate(t *testing.T) {
	r := &raft{}
	n := r.node()
	for i := range 3 {
		require.NoError(t, n.add(t.Context(), i))
	}
	require.NoError(t, n.compact(t, -time.Minute))
	assert.Len(t, r.ids(), 3)
	require.NoError(t, n.compact(t, time.Hour))
	assert.Equal(t, []string{"list/k/3"}, r.ids())
	assert.Equal(t, []int{0, 1, 2}, r.list())

	require.NoError(t, n.table.Delete(t.Context(), "k", func([]int) bool { return true }))
	require.NoError(t, n.compact(t, time.Minute))
	assert.Equal(t, []string{"list/k/4"}, r.ids())
	assert.Empty(t, n.table.List())
	require.NoError(t, n.compact(t, time.Hour))
	assert.Empty(t, r.ids())
}

// A slow writer's id has been used and freed, so its Create succeeds.
func TestAStaleWriteIsVoidAlsoAfterCompactionAndWhereverTheNextOneStops(t *testing.T) {
	r := &raft{}
	leader, slow := r.node(), r.node()
	require.NoError(t, leader.add(t.Context(), 1))
	slow.around = func(create func() error) error {
		require.NoError(t, leader.add(t.Context(), 2))
		require.NoError(t, leader.add(t.Context(), 3))
		require.NoError(t, leader.compact(t, time.Minute))
		require.NoError(t, create())
		assert.Equal(t, []int{1, 2, 3}, r.list())
		return nil
	}
	require.NoError(t, slow.add(t.Context(), 4))

	for left := 3; left > 1; left-- {
		require.Len(t, r.ids(), left)
		leader.removals = 1
		_ = leader.compact(t, time.Minute)
		assert.Equal(t, []int{1, 2, 3, 4}, r.list())
	}
	assert.Equal(t, []string{"list/k/4"}, r.ids())
}

func TestAnEntryOfAnotherFormatIsNamedAndStopsEveryWrite(t *testing.T) {
	for _, payload := range []string{
		`{"format":3,"key":"list/k","seq":1,"value":[1]}`,
		`{"format":3,"key":"list/k","seq":1,"value":"of another shape","added":true}`,
	} {
		r := &raft{}
		require.NoError(t, r.create("list/k/1", []byte(payload)))
		n := r.node()
		const want = `journal entry "list/k/1" has format 3, and this version of Drover reads formats 1 and 2: run the version that wrote it`
		assert.ErrorContains(t, n.table.Err(), want)
		assert.ErrorContains(t, n.add(t.Context(), 1), want)
		assert.Empty(t, n.table.List())
		assert.Len(t, r.ids(), 1)
	}
}

func TestANodeThatCannotReadAllOfTheJournalRemovesNothing(t *testing.T) {
	for name, later := range map[string][]string{
		"a link of a later format between two of this one": {
			`{"format":3,"key":"list/k","seq":3,"prev":2,"value":[1,2,3]}`,
			`{"format":1,"key":"list/k","seq":4,"prev":3,"value":[1,2,3,4]}`,
		},
		"a damaged link":           {`{"format":`},
		"a value of another shape": {`{"format":1,"key":"list/k","seq":3,"prev":2,"value":"three"}`},
	} {
		t.Run(name, func(t *testing.T) {
			r := &raft{}
			n := r.node()
			require.NoError(t, n.add(t.Context(), 1))
			require.NoError(t, n.add(t.Context(), 2))
			for i, payload := range later {
				require.NoError(t, r.create(fmt.Sprintf("list/k/%d", 3+i), []byte(payload)))
			}
			before := r.ids()

			assert.ErrorContains(t, n.compact(t, time.Hour), "cannot read all of it")
			assert.Equal(t, before, r.ids())
		})
	}
}

// FuzzAnEntry puts any entry after a good one. It is refused, or void, or the
// value that it spells, and a record that cannot be read is never written over.
func FuzzAnEntry(f *testing.F) {
	for _, payload := range []string{
		`{"format":1,"key":"list/k","seq":2,"prev":1,"nonce":"n","at":"2026-01-02T03:04:05Z","value":[1,2]}`,
		`{"format":1,"key":"list/k","seq":2,"prev":1}`,
		`{"format":1,"key":"list/k","seq":2,"prev":1,"value":null}`,
		`{"format":1,"key":"list/k","seq":2,"prev":7,"value":[9]}`,
		`{"format":1,"key":"list/k","seq":2,"prev":1,"value":{"not":"a list"}}`,
		`{"format":1,"key":"list/other","seq":2,"prev":1,"value":[9]}`,
		`{"format":1,"key":"list/k","seq":-2}`,
		`{"format":1,"key":"list/k","seq":2,"at":"yesterday"}`,
		`{"format":3,"key":"list/k","seq":2,"prev":1,"value":[9]}`,
		`{"format":2,"needs":"later","key":"list/k","seq":2,"prev":1,"value":[9]}`,
		`{"format":1,"key":"list/k","se`, `{}`, `null`, `[]`, ``, "\xff\x00", strings.Repeat("[", 20_000),
	} {
		f.Add([]byte(payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		r := &raft{}
		require.NoError(t, r.node().add(t.Context(), 1))
		require.NoError(t, r.create("list/k/2", payload))
		n := r.node()
		if err := n.table.Err(); err != nil {
			assert.Regexp(t, `^journal (entry|record) "list/k.*" (is damaged|has format)`, err.Error())
			assert.Error(t, n.add(t.Context(), 2))
			assert.Len(t, r.ids(), 2)
			return
		}
		var spelled struct {
			Format, Seq, Prev uint64
			Key               string
			Value             json.RawMessage
		}
		require.NoError(t, json.Unmarshal(payload, &spelled))
		require.Regexp(t, "^[12] list/k 2$", fmt.Sprint(spelled.Format, " ", spelled.Key, " ", spelled.Seq))
		var want []int
		if spelled.Prev != 1 {
			want = []int{1}
		} else if spelled.Value != nil {
			require.NoError(t, json.Unmarshal(spelled.Value, &want))
		}
		assert.Equal(t, want, r.list())
	})
}
