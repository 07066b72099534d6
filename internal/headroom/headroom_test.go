package headroom

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheHeadroomIsBoundedAndNeedsSpareMemory(t *testing.T) {
	const mib = 1 << 20
	for _, c := range []struct{ live, limit, extra int64 }{
		{live: 100 * mib, limit: 24_000 * mib, extra: 512 * mib},
		{live: 5120 * mib, limit: 24_000 * mib, extra: 512 * mib},
		{live: 100 * mib, limit: 1000 * mib, extra: 100 * mib},
		{live: 600 * mib, limit: 1000 * mib, extra: 0},
	} {
		h := heap{live: c.live}
		assert.Equal(t, c.extra, h.goal(h.withHeadroom(100, c.limit))-h.goal(100), c)
	}
}

func TestTheLastHolderPutsTheOperatorsSettingBack(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(70))
	runtime.GC()
	first, second := Hold(), Hold()
	first()
	assert.Greater(t, readHeap().percent, int64(70))
	second()
	assert.Equal(t, int64(70), readHeap().percent)

	debug.SetGCPercent(-1)
	release := Hold()
	assert.Equal(t, int64(-1), readHeap().percent)
	release()
	assert.Equal(t, int64(-1), readHeap().percent)
}

func TestMemoryIsGivenBackOnlyOnceTheHeadroomIsInUse(t *testing.T) {
	assert.False(t, heap{percent: 600, live: 100, used: 400}.nearlyDue(100))
	assert.True(t, heap{percent: 600, live: 100, used: 500}.nearlyDue(100))
	assert.False(t, heap{percent: 105, live: 10_000, used: 19_000}.nearlyDue(100), "a large heap is left to Go")
}

func TestMemoryIsGivenBackOnlyWhileASmallGraphWaits(t *testing.T) {
	givesBack := func() bool {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		giveBack(heap{percent: 600, live: 100, used: 500}, 100)
		runtime.ReadMemStats(&after)
		return after.NumForcedGC > before.NumForcedGC
	}
	defer Hold()()
	assert.False(t, givesBack())
	release := HoldForSmallGraph()
	assert.True(t, givesBack())
	release()
	assert.False(t, givesBack())
}
