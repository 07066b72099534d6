package schedule

import (
	"time"

	"github.com/droverdb/drover/internal/snapshot"
)

// series is one namespace's snapshots in one store.
type series struct{ namespace, incarnation, store string }

func seriesOf(info snapshot.Info) series {
	return series{info.Namespace, info.Incarnation, info.Store}
}

// moments are those of a series' newest Completed snapshots, and of its newest damaged one.
type moments struct{ good, scheduled, damaged time.Time }

// Latest says when each namespace's newest Completed snapshots were taken.
type Latest map[series]moments

// LatestOf reduces a listing.
func LatestOf(snapshots []snapshot.Snapshot) Latest {
	latest := Latest{}
	for _, s := range snapshots {
		if s.IsDamaged() {
			latest.note(seriesOf(s.Info), moments{damaged: s.CreatedAt})
		}
		if s.Phase != snapshot.Completed {
			continue
		}
		found := moments{good: s.CreatedAt}
		if s.Scheduled {
			found.scheduled = s.CreatedAt
		}
		latest.note(seriesOf(s.Info), found)
	}
	return latest
}

func (l Latest) note(of series, found moments) {
	l[of] = moments{good: later(l[of].good, found.good), scheduled: later(l[of].scheduled, found.scheduled), damaged: later(l[of].damaged, found.damaged)}
}

// remember adds what an earlier listing showed to one that is not whole, unless this one shows it to be damaged.
func (l Latest) remember(of series, earlier moments) {
	if earlier.good.After(l[of].damaged) {
		l.note(of, moments{good: earlier.good})
	}
	if earlier.scheduled.After(l[of].damaged) {
		l.note(of, moments{scheduled: earlier.scheduled})
	}
}

// Remember adds a status's good snapshot to a listing that is not whole.
func (l Latest) Remember(s Status) { l.remember(s.series(), moments{good: s.Good}) }

// Good returns the moment of the newest Completed snapshot in a schedule's store, or zero.
func (l Latest) Good(s Status) time.Time { return l[s.series()].good }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
