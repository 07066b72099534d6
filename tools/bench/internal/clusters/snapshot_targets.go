package clusters

import (
	"fmt"

	"github.com/droverdb/drover/tools/bench/internal/stats"
)

func snapshotTargets() []target {
	clones, later := []trial{{images, cloning}}, []trial{{images, laterSnapshot}}
	beside, memory := []trial{{images, viaStore}, {images, backupRestore}}, []trial{{flat, storeMemory}, {flatTenfold, storeMemory}}
	added := func(s sample) float64 { return s.AddedMB }
	return []target{
		{"clone", "A clone on the same node against the host's load of its shard", "within 1.25 times", clones, judgeClone},
		{"clone", "The disk that it adds for sealed files", "under 10%", clones, judgeCloneDisk},
		{"snapshot", "A first snapshot to a folder against the host's backup", "faster", beside, judgeStep(func(s sample) float64 { return s.StoredSeconds })},
		{"snapshot", "Its restore against the host's", "faster", beside, judgeStep(func(s sample) float64 { return s.Seconds - s.StoredSeconds })},
		{"snapshot-memory", "A snapshot's memory", memoryGoal, memory, judgeMemory(func(s sample) float64 { return s.OriginMB })},
		{"snapshot-memory", "A restore's memory", memoryGoal, memory, judgeMemory(func(s sample) float64 { return s.DestinationMB })},
		{"second-snapshot", "What a second snapshot adds, with nothing changed", "under 1% of the first", later, judgeShare(1, func(s sample) float64 { return s.UnchangedMB })},
		{"second-snapshot", "What it adds with 1% changed", "under 10% of the first", later, judgeShare(10, added)},
		{"move-back", "What moving back to a kept copy sends, with 1% changed", "under 20% of the move away", []trial{{images, movingBack}}, judgeShare(20, func(s sample) float64 { return s.SentMB })},
	}
}

func judgeClone(of []samples) (string, bool) {
	clones, loads := of[0].seconds(), of[0].companions().seconds()
	ratio := clones.Median() / loads.Median()
	return fmt.Sprintf("%s times: %s s against %s s", stats.Number(ratio), clones, loads), ratio <= 1.25
}

func judgeCloneDisk(of []samples) (string, bool) {
	text, met := judgeShare(10, func(s sample) float64 { return s.AddedMB })(of)
	return fmt.Sprintf("%s; its other files have %s MB", text, of[0].of(func(s sample) float64 { return s.UnsealedMB })), met
}

// judgeShare compares a part with each sample's DataMB.
func judgeShare(percent float64, part func(sample) float64) func([]samples) (string, bool) {
	return func(of []samples) (string, bool) {
		shares := of[0].of(func(s sample) float64 { return 100 * part(s) / s.DataMB })
		return fmt.Sprintf("%s%%: %s MB of %s MB", shares, of[0].of(part), of[0].of(func(s sample) float64 { return s.DataMB })), shares.Median() < percent
	}
}

func judgeStep(seconds func(sample) float64) func([]samples) (string, bool) {
	return func(of []samples) (string, bool) {
		ours, hosts := of[0].of(seconds), of[1].of(seconds)
		ratio := hosts.Median() / ours.Median()
		writes, failed, lost := of[0].harm()
		return fmt.Sprintf("%s times as fast: %s s against %s s; %d of %d writes beside Drover failed or were lost", stats.Number(ratio), ours, hosts, failed+lost, writes), ratio > 1 && failed+lost == 0
	}
}
