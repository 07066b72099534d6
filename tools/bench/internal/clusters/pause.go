package clusters

import (
	"fmt"
	"strings"

	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/tools/bench/internal/stats"
)

const pauseGoal = "median at most 50 ms, or 1.25 times an equal stretch with no move"

// parts divide a move. Each begins with its phase, and the last ends with the writer.
var parts = []struct {
	name   string
	begins migration.Phase
}{{"the copy", migration.Pending}, {"the cutover", migration.Cutover}, {"the purge", migration.OriginCleanup}}

func judgePause(of []samples) (string, bool) {
	all := of[0]
	text, harmless := describeWaits(all)
	median := all.waits().Median()
	ratio := median / all.quiet().Median()
	var byPart []string
	for n, part := range parts {
		byPart = append(byPart, fmt.Sprintf("%s %s ms", part.name, all.of(func(s sample) float64 { return s.longestWaitIn(n) })))
	}
	return fmt.Sprintf("%s times the stretch with no move: %s. The longest in %s", stats.Number(ratio), text, strings.Join(byPart, ", in ")),
		harmless && (median <= 50 || ratio <= 1.25)
}

// longestWaitIn counts a request for the part that had most of its wait, as its middle tells.
func (s sample) longestWaitIn(part int) (longest float64) {
	m := &migration.Migration{Timeline: s.Timeline}
	for _, r := range s.requests {
		middle := r.due.Add(r.wait / 2)
		if middle.After(m.Entered(parts[part].begins)) && (part == len(parts)-1 || !middle.After(m.Entered(parts[part+1].begins))) {
			longest = max(longest, stats.Millis(r.wait))
		}
	}
	return longest
}
