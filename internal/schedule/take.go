package schedule

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/custody"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/survey"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// lookEvery finds new namespaces for the default, which the journal does not announce.
	lookEvery = 10 * time.Second
	// perNode is how many scheduled snapshots a node makes at once.
	perNode = 2
	// requestLimit bounds the request for a snapshot, and not its making.
	requestLimit = 90 * time.Second
	// A failure is tried again after a rest that doubles, or at the schedule's interval if that is sooner.
	firstRetry, longestRetry = 5 * time.Second, 15 * time.Minute
)

// tracked is what a leader remembers of one namespace's schedule.
type tracked struct {
	Status
	home string
	// asking says that a request is on its way. askedAt and uid are those of the last one accepted.
	asking  bool
	askedAt time.Time
	uid     string
	retry   time.Duration
}

// Take asks for each scheduled snapshot when it is due.
func (w *Worker) Take(ctx context.Context) error {
	var requests sync.WaitGroup
	defer w.forgetSchedules()
	defer requests.Wait()
	var version uint64
	own := map[string]bool{}
	for {
		changed, news := w.Changed(), w.news.Next()
		delta := w.Records.Since(version)
		if version = delta.Version; delta.Whole {
			clear(own)
		}
		for _, name := range delta.Removed {
			delete(own, name)
		}
		for name, r := range delta.Set {
			if delete(own, name); ownSchedule(*r).Every > 0 {
				own[name] = true
			}
		}
		due, rest := w.look(w.candidates(own), time.Now())
		for _, t := range due {
			requests.Go(func() { w.ask(ctx, t) })
		}
		timer := time.NewTimer(rest - shortestRest)
		select {
		case <-changed:
		case <-news:
		case <-timer.C:
		case <-ctx.Done():
		}
		timer.Stop()
		if err := event.Wait(ctx, nil, shortestRest); err != nil {
			return err
		}
	}
}

// candidates returns the namespaces that may have a schedule.
func (w *Worker) candidates(own map[string]bool) (found []survey.Namespace) {
	if w.Default.Every > 0 {
		return w.Host.Namespaces()
	}
	for name := range own {
		if namespace, present := w.Host.Namespace(name); present {
			found = append(found, namespace)
		}
	}
	return found
}

// look returns the namespaces to ask for now, and how long nothing else is due.
func (w *Worker) look(namespaces []survey.Namespace, now time.Time) (due []*tracked, rest time.Duration) {
	defer w.looked.Fire()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.track(namespaces, now); len(w.tracked) == 0 && w.Default.Every == 0 {
		return nil, idleRest
	}
	running, busy := map[string]bool{}, map[string]int{}
	for _, s := range w.Work.List() {
		if s.Scheduled && !s.Phase.Ended() {
			running[s.Namespace] = true
			busy[s.Origin.Node]++
		}
	}
	for _, t := range w.tracked {
		if s, _ := w.Work.Get(t.uid); s.Phase == snapshot.Failed {
			w.fail(t, s.Error, now)
		} else if w.latest.Good(t.Status).After(t.FailedAt) {
			t.Failure, t.retry = "", 0
		}
		if t.asking && !running[t.Namespace] {
			running[t.Namespace] = true
			busy[t.home]++
		}
	}
	rest = lookEvery
	for _, t := range slices.SortedFunc(maps.Values(w.tracked), func(a, b *tracked) int { return w.dueAt(a).Compare(w.dueAt(b)) }) {
		if wait := w.dueAt(t).Sub(now); wait > 0 {
			return due, min(rest, wait)
		}
		// One that has just arrived may have a snapshot that only the next listing shows.
		if !running[t.Namespace] && busy[t.home] < perNode && !t.Since.After(w.listedAt) {
			t.asking, due = true, append(due, t)
			busy[t.home]++
		}
	}
	return due, rest
}

// track keeps what is known of a namespace for as long as it and its schedule stay the same.
func (w *Worker) track(namespaces []survey.Namespace, now time.Time) {
	before := w.tracked
	w.tracked = make(map[string]*tracked, len(before))
	for _, namespace := range namespaces {
		r, _ := w.Records.Get(namespace.Name)
		s := cmp.Or(ownSchedule(r), w.Default)
		if s.Every == 0 || namespace.Deleting() || r.Closed() || r.Role() != custody.RoleServing {
			continue
		}
		incarnation := ""
		if r.Tenure != nil {
			incarnation = r.Tenure.Incarnation
		}
		t := before[namespace.Name]
		if t == nil || t.Schedule != s || t.Incarnation != "" && t.Incarnation != incarnation {
			t, w.addedAt = &tracked{Status: Status{Namespace: namespace.Name, Schedule: s, Since: now}}, now
		}
		t.Incarnation, t.home, w.tracked[namespace.Name] = incarnation, namespace.Home, t
	}
}

func (w *Worker) dueAt(t *tracked) time.Time {
	if t.Failure != "" && t.FailedAt.After(t.askedAt) {
		return t.FailedAt.Add(min(t.retry, t.Schedule.Every))
	}
	return later(t.askedAt, w.latest[t.series()].scheduled).Add(t.Schedule.Every)
}

func (w *Worker) ask(term context.Context, t *tracked) {
	ctx, cancel := context.WithTimeout(term, requestLimit)
	defer cancel()
	began := time.Now()
	var s snapshot.Snapshot
	err := fault.Contain(func() (err error) {
		s, err = w.Snapshots.Create(ctx, snapshot.Request{Namespace: t.Namespace, Cluster: w.Cluster, Store: t.Schedule.Store, KeepFor: t.Schedule.KeepFor, Scheduled: true})
		return err
	})
	defer w.news.Fire()
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.asking = false; err == nil {
		t.askedAt, t.uid = began, s.UID
	} else if term.Err() == nil {
		w.fail(t, err.Error(), time.Now())
	}
}

func (w *Worker) fail(t *tracked, reason string, now time.Time) {
	if reason = fmt.Sprintf("%.500s", reason); reason != t.Failure {
		w.Logger.WithField("namespace", t.Namespace).WithField("error", reason).Warn("a scheduled snapshot failed, and will be tried again")
	}
	t.Failure, t.FailedAt, t.uid, t.retry = reason, now, "", min(max(2*t.retry, firstRetry), longestRetry)
}

func (w *Worker) forgetSchedules() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tracked, w.latest = nil, nil
}
