package namespacecleanup

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/deletion"
)

// receipts has n finished deletions, of which node b has confirmed all but the first.
func receipts(n int) records {
	r := records{members: []string{"a", "b"}}
	for i := range n {
		if i%deletion.PageSize == 0 {
			r.pages = append(r.pages, deletion.Page{Number: uint64(len(r.pages))})
		}
		reason := []deletion.Reason{deletion.Moved, deletion.Deleted}[i%2]
		r.pages[len(r.pages)-1].Add(deletion.Record{Mark: deletion.Mark{Namespace: fmt.Sprint("n", i), Index: 1}, Reason: reason, Finished: int64(1 + i)}, r.members)
	}
	r.confirmations = []deletion.Confirmation{{Node: "a", Through: uint64(n)}, {Node: "b", Through: uint64(n), Except: []uint64{1}}}
	return r
}

func TestANodeFindsWhatItOwesWithoutWorkingOutEveryReceipt(t *testing.T) {
	allocations := func(r records) float64 {
		return testing.AllocsPerRun(5, func() {
			require.Empty(t, r.progress(r.unconfirmedBy("a")))
			require.Empty(t, r.progress(r.unconfirmedBy("joined later")))
			owed := r.progress(r.unconfirmedBy("b"))
			require.Len(t, owed, 1)
			require.Equal(t, []string{"b"}, owed[0].Owing)
		})
	}
	require.InDelta(t, allocations(receipts(10)), allocations(receipts(keptPages*deletion.PageSize)), 2)
}

func TestRecentDeletionsAreThoseUnderWayAndTheLastThatWereAskedFor(t *testing.T) {
	r := receipts(300)
	r.pages[0].Lines[3].Finished = 1000 // It began early and took long.
	r.pages[0].Lines[4].Finished = 0

	names := r.recent([]deletion.Mark{{Namespace: "n299", Index: 2}}, func(deletion.Mark) bool { return false }, 2)

	require.Equal(t, map[string]bool{"n0": true, "n4": true, "n299": true, "n3": true, "n297": true}, names)
}
