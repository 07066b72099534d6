package namespacemigration

import (
	"fmt"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/migration"
)

// liveStatus is what a driver knows and the journal does not.
type liveStatus struct {
	mu        sync.Mutex
	condition *migration.Condition
	throttle  time.Duration
	sources   []string
	progress  migration.Progress
	// limited says that a limit on bytes holds the replay back.
	limited bool
	// slowRequest names what the fence is put off for.
	slowRequest string
	// queued says that batches are let in one at a time.
	queued bool
}

func (l *liveStatus) edit(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

// setCondition reports whether the condition is news.
func (l *liveStatus) setCondition(condition *migration.Condition) (news bool) {
	l.edit(func() {
		news = condition != nil && (l.condition == nil || *l.condition != *condition)
		l.condition = condition
	})
	return news
}

func (l *liveStatus) Throttling(interval time.Duration) { l.edit(func() { l.throttle = interval }) }
func (l *liveStatus) Limiting(limited bool)             { l.edit(func() { l.limited = limited }) }
func (l *liveStatus) Shipping(nodes []string)           { l.edit(func() { l.sources = nodes }) }

// Shipped also ends the condition of an earlier failure.
func (l *liveStatus) Shipped(p migration.Progress) {
	l.edit(func() { l.progress, l.condition = p, nil })
}

// stopped ends what is true only while rounds run.
func (l *liveStatus) stopped() { l.edit(func() { l.throttle, l.slowRequest, l.queued = 0, "", false }) }

func (l *liveStatus) lastProgress() (progress migration.Progress) {
	l.edit(func() { progress = l.progress })
	return progress
}

func (l *liveStatus) conditions() (conditions []migration.Condition) {
	l.edit(func() {
		if l.condition != nil {
			conditions = append(conditions, *l.condition)
		}
		if l.slowRequest != "" {
			conditions = append(conditions, migration.Condition{Type: migration.Waiting, Message: l.slowRequest})
		}
		if l.throttle > 0 {
			message := fmt.Sprintf("writes outrun the replay, so they are let through every %s", l.throttle.Round(time.Millisecond))
			if l.limited {
				message += "; they need more than the limit on bytes allows, so raise max_bytes_per_second with drover rate, or DROVER_NODE_MAX_BYTES_PER_SECOND"
			}
			conditions = append(conditions, migration.Condition{Type: migration.SlowingWriters, Message: message})
		} else if l.queued {
			conditions = append(conditions, migration.Condition{Type: migration.SlowingWriters, Message: "batches are let in one at a time, so that the cutover has few to wait for"})
		}
	})
	return conditions
}
