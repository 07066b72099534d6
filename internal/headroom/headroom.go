// Package headroom lets the heap grow a little further before it is collected.
//
// The host allocates 32 MiB to read a graph, however small, and a vector cache is
// all live. So loads set off one collection after another, each of which walks the
// whole heap and holds up the node's requests.
package headroom

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/pbnjay/memory"

	"github.com/droverdb/drover/entities/event"
)

const (
	// The headroom is at most maxBytes, and one part in spareShare of the memory
	// that the heap would otherwise leave.
	maxBytes   = 512 << 20
	spareShare = 8
	// adjustEvery keeps it at that, since Go takes it as a share of the live heap.
	adjustEvery = 20 * time.Millisecond
)

// The setting is the process's, so its holders are counted here.
var (
	mu      sync.Mutex
	holders int
	stop    func()
	// smallGraphs counts those that came by HoldForSmallGraph.
	smallGraphs atomic.Int64
)

// Hold keeps the headroom until its last holder has called release.
func Hold() (release func()) {
	mu.Lock()
	defer mu.Unlock()
	if holders++; holders == 1 {
		stop = start()
	}
	return func() {
		mu.Lock()
		defer mu.Unlock()
		if holders--; holders == 0 {
			stop()
		}
	}
}

// HoldForSmallGraph is Hold, and also has free memory given back to the system.
// Most of the host's 32 MiB is never touched for a small graph. Go clears memory
// that it uses again, and so touches all of it, unless the system has had it back.
func HoldForSmallGraph() (release func()) {
	smallGraphs.Add(1)
	held := Hold()
	return func() {
		held()
		smallGraphs.Add(-1)
	}
}

// giveBack does nothing for a large graph. Its memory has been touched, and giving
// that back takes a core for a quarter of a second, in which Go cannot preempt it.
func giveBack(h heap, usual int64) {
	if smallGraphs.Load() > 0 && h.nearlyDue(usual) {
		debug.FreeOSMemory()
	}
}

func start() (stop func()) {
	usual := readHeap().percent
	if usual < 0 {
		return func() {} // GOGC is off.
	}
	limit := memoryLimit()
	adjust := func() heap {
		h := readHeap()
		if percent := h.withHeadroom(usual, limit); percent != h.percent {
			debug.SetGCPercent(int(percent))
			h.percent = percent
		}
		return h
	}
	adjust()
	ctx, cancel := context.WithCancel(context.Background())
	var adjusting sync.WaitGroup
	adjusting.Go(func() {
		for event.Wait(ctx, nil, adjustEvery) == nil {
			giveBack(adjust(), usual)
		}
	})
	return func() {
		cancel()
		adjusting.Wait()
		// A collection that began overdue would make every request work for it.
		if h := readHeap(); h.used > h.goal(usual) {
			runtime.GC()
		}
		debug.SetGCPercent(int(usual))
	}
}

// heap is the collector's state. roots are stacks and globals, which count
// towards its goal as the live heap does.
type heap struct{ percent, used, live, roots int64 }

func readHeap() heap {
	samples := []metrics.Sample{
		{Name: "/gc/gogc:percent"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/gc/heap/live:bytes"},
		{Name: "/gc/scan/stack:bytes"},
		{Name: "/gc/scan/globals:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return heap{percent: value(0), used: value(1), live: value(2), roots: value(3) + value(4)}
}

func (h heap) goal(percent int64) int64 { return h.live + (h.live+h.roots)*percent/100 }

// nearlyDue reports whether the heap is past its usual goal, and close to where Go
// may start a collection: 70% of the way from the live heap to its present goal.
func (h heap) nearlyDue(usual int64) bool {
	return h.used > max(h.goal(usual), h.goal(h.percent*6/10))
}

// withHeadroom returns the GOGC that adds the headroom to the usual goal.
func (h heap) withHeadroom(usual, limit int64) int64 {
	extra := min(maxBytes, max(limit-h.goal(usual), 0)/spareShare)
	return usual + 100*extra/max(h.live+h.roots, 4<<20)
}

// memoryLimit is the least of the machine's memory, the container's and GOMEMLIMIT.
func memoryLimit() int64 {
	limit := min(memory.TotalMemory(), math.MaxInt64)
	if container, err := memlimit.FromCgroup(); err == nil && container > 0 {
		limit = min(limit, container)
	}
	return min(int64(limit), debug.SetMemoryLimit(-1))
}
