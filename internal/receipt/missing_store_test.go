package receipt_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/deletion"
)

// storedIn is furnish, for a namespace that remembers stores by their names and ids.
func storedIn(east, west *cluster, stores ...[2]string) deletion.Record {
	record := furnish(east, west, true)
	east.namespaces.set("acme", func(r *custody.Record) {
		for _, store := range stores {
			r.Tenure.History = r.Tenure.History.StoredIn(store[0], store[1])
		}
	})
	return record
}

func TestAnEmptyFolderDoesNotConfirmForAStoreWhoseMountIsAway(t *testing.T) {
	for _, id := range []string{"", "written-since"} {
		inWorld(t, func(w *world, east, west *cluster) {
			record, own := storedIn(east, west, [2]string{"main", "m"}, [2]string{"own", "o"}), west.vault("own")
			hidden := own.snapshots
			own.id, own.snapshots = id, nil
			east.remove(record)
			east.lead()
			time.Sleep(time.Minute)
			require.True(w.t, east.erasure().Running())
			r := east.get("")
			assert.Equal(w.t, []string{"store own"}, brief(r.Erasure.Left))
			assert.NotContains(w.t, brief(r.Cleared), "store west own")

			east.stop()
			own.id, own.snapshots = "o", hidden
			east.lead()
			time.Sleep(time.Minute)
			assert.True(w.t, east.erasure().Confirmed())
			assert.Empty(w.t, w.copies("ours"))
		})
	}
}

func TestAStoreThatIsGoneOrReplacedEndsAnErasureUnconfirmed(t *testing.T) {
	for _, name := range []string{"former", "main"} {
		inWorld(t, func(w *world, east, west *cluster) {
			east.remove(storedIn(east, west, [2]string{name, "gone"}, [2]string{"main", "m"}, [2]string{"renamed-since", "o"}))
			east.lead()
			time.Sleep(time.Minute)
			assert.False(w.t, east.erasure().Running())
			assert.Equal(w.t, []string{"store " + name}, brief(east.erasure().Left))
		})
	}
}
