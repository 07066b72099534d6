package clusters

import (
	"fmt"
	"slices"

	"github.com/droverdb/drover/tools/bench/internal/stats"
)

// target is one row of the table. judge gets the samples of the trials that it
// needs, in their order.
type target struct {
	name, what, goal string
	needs            []trial
	judge            func(of []samples) (measured string, met bool)
}

// caseNames are the names that -cases takes. Several targets can share one.
func caseNames() (names []string) {
	for _, t := range targets() {
		names = append(names, t.name)
	}
	return slices.Compact(names)
}

func targets() []target {
	small := trial{images, liveMove}
	return append([]target{
		{"pause", "Longest client wait, 200 writes a second", pauseGoal, []trial{small}, judgePause},
		{"pause-data", "That wait at 10 times the data", "within 2 times the small case, and its flat twin", []trial{{flatTenfold, liveMove}, small, {flat, liveMove}}, judgePauseGrowth},
		{"pause-tenants", "That wait at 10 times the tenants", "within 2 times the small case", []trial{{tenantsTenfold, liveMove}, small}, judgePauseGrowth},
		{"copy", "Copy phase at 10 times the data", "at most 1.5 times the floor", []trial{{flatTenfold, idleMove}}, judgeCopy},
		{"tenants", "Many small active tenants against the release", "at least 3 times faster", []trial{{tenantsTenfold, afterRelease}}, judgeTenantsTime},
		{"tenants", "The bytes sent for them", "at most 10% of the release's", []trial{{tenantsTenfold, afterRelease}}, judgeTenantsBytes},
		{"cursor", "Whole move against the cursor script", "at least 10 times faster", []trial{{images, besideMove}, {images, cursorScript}}, judgeFaster(10)},
		{"backup", "Whole move against backup and restore, which had to restore into a node without namespaces", "faster", []trial{{images, besideMove}, {images, backupRestore}}, judgeFaster(1)},
		{"release", "Whole move against the release", "at most 15% slower", []trial{{images, besideRelease}}, judgeRelease},
		{"empty", "An empty namespace, request to `Completed`", "under 1 s", []trial{{empty, idleMove}}, judgeEmpty},
		{"scale-data", "Time at 10 times the data", "at most 12 times", []trial{{flatTenfold, idleMove}, {flat, idleMove}}, judgeGrowth},
		{"scale-tenants", "Time at 10 times the tenants", "at most 12 times", []trial{{tenantsTenfold, idleMove}, {tenants, idleMove}}, judgeGrowth},
		{"memory", "The mover's memory on the origin", memoryGoal, memoryTrials(), judgeMemory(func(s sample) float64 { return s.OriginMB })},
		{"memory", "The mover's memory on the destination", memoryGoal, memoryTrials(), judgeMemory(func(s sample) float64 { return s.DestinationMB })},
		{"neighbour", "A neighbour's p99 search on the origin, throttled move", "within 20% of quiet", []trial{{images, neighbourly}}, judgeNeighbour(0, 1.2)},
		{"neighbour", "A neighbour's p99 search on the destination, throttled move", "within 2 times quiet", []trial{{images, neighbourly}}, judgeNeighbour(1, 2)},
		{"link", "The pause over 50 ms round trips", "at most 3 round trips more", []trial{{tenants, farMove}}, judgeFarPause},
		{"link", "Small files over 50 ms round trips", "under a round trip each", []trial{{tenants, farMove}}, judgeFarFiles},
	}, snapshotTargets()...)
}

// describeWaits also reports whether every write succeeded and arrived, without
// which no wait counts as short.
func describeWaits(all samples) (string, bool) {
	writes, failed, lost := all.harm()
	return fmt.Sprintf("%s ms over %d moves; with no move %s ms; fence %s ms; %d failed and %d lost of %d writes",
		all.waits(), len(all), all.quiet(), all.pauses(), failed, lost, writes), failed+lost == 0
}

func judgePauseGrowth(of []samples) (string, bool) {
	text, met := describeWaits(of[0])
	for i, smaller := range of[1:] {
		ratio := of[0].waits().Median() / smaller.waits().Median()
		text += fmt.Sprintf("; %s times the %s's %s ms", stats.Number(ratio), []string{"small case", "twin"}[i], smaller.waits())
		met = met && ratio <= 2
	}
	return text, met
}

func judgeCopy(of []samples) (string, bool) {
	moves, floors := of[0], of[0].companions()
	synced := moves.of(func(s sample) float64 { return s.Synced })
	ratio := synced.Median() / floors.seconds().Median()
	size := func(s sample) float64 { return s.DataMB }
	return fmt.Sprintf("%s times: %s MB synced and in place after %s s; the floor's %s MB after %s s. All bytes sent after %s s; loaded and verified after %s s",
		stats.Number(ratio), stats.Number(moves.of(size).Median()), synced, stats.Number(floors.of(size).Median()), floors.seconds(),
		moves.of(func(s sample) float64 { return s.Sent }), moves.of(func(s sample) float64 { return s.Verified })), ratio <= 1.5
}

func judgeFaster(times float64) func([]samples) (string, bool) {
	return func(of []samples) (string, bool) {
		ratio := of[1].seconds().Median() / of[0].seconds().Median()
		_, failed, lost := of[0].harm()
		return fmt.Sprintf("%s times as fast: %s s against %s s; Drover had %d writes fail and lost %d", stats.Number(ratio), of[0].seconds(), of[1].seconds(), failed, lost),
			ratio > 1 && ratio >= times && failed+lost == 0
	}
}

func judgeRelease(of []samples) (string, bool) {
	ours, released := of[0].seconds(), of[0].companions().seconds()
	ratio := ours.Median() / released.Median()
	_, failed, lost := of[0].harm()
	return fmt.Sprintf("%+.0f%%: %s s against %s s, over %d moves each; %d writes failed and %d were lost", 100*(ratio-1), ours, released, len(ours), failed, lost),
		ratio <= 1.15 && failed+lost == 0
}

func judgeEmpty(of []samples) (string, bool) {
	return fmt.Sprintf("%s s", of[0].seconds()), of[0].seconds().Median() < 1
}

func judgeGrowth(of []samples) (string, bool) {
	ratio := of[0].seconds().Median() / of[1].seconds().Median()
	return fmt.Sprintf("%s times: %s s against %s s", stats.Number(ratio), of[0].seconds(), of[1].seconds()), ratio <= 12
}

const memoryGoal = "at most 64 MB, at the flat twin's size and at 10 times that"

func memoryTrials() []trial { return []trial{{flat, moverMemory}, {flatTenfold, moverMemory}} }

func judgeMemory(side func(sample) float64) func([]samples) (string, bool) {
	return func(of []samples) (string, bool) {
		small, large := of[0].of(side), of[1].of(side)
		return fmt.Sprintf("%s MB, and %s MB at 10 times the data", small, large), small.Median() <= 64 && large.Median() <= 64
	}
}

func judgeFarPause(of []samples) (string, bool) {
	far, near := of[0], of[0].companions()
	trips := func(far, near stats.Series) float64 { return (far.Median() - near.Median()) / stats.Millis(roundTrip) }
	writes, failed, lost := slices.Concat(far, near).harm()
	fence, wait := trips(far.pauses(), near.pauses()), trips(far.waits(), near.waits())
	return fmt.Sprintf("%s round trips more: fence %s ms against %s ms. The longest client wait, forwarding included, is %s more: %s ms against %s ms; %d failed and %d lost of %d writes",
		stats.Number(fence), far.pauses(), near.pauses(), stats.Number(wait), far.waits(), near.waits(), failed, lost, writes), fence <= 3 && failed+lost == 0
}

func judgeFarFiles(of []samples) (string, bool) {
	far, near := of[0], of[0].companions()
	files := far.of(func(s sample) float64 { return float64(s.Files) }).Median()
	each := (far.seconds().Median() - near.seconds().Median()) / roundTrip.Seconds() / files
	return fmt.Sprintf("%s round trips for each of %.0f files: the move takes %s s against %s s", stats.Number(each), files, far.seconds(), near.seconds()), each < 1
}
