package namespacesnapshot_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

var (
	seed   = flag.Uint64("seed", 1, "decides how long each call and follower takes")
	stride = flag.Int("stride", defaultStride, "try one fault point in this many; the seed decides which")
)

const (
	// storyLimit is the fake time in which a story must end.
	storyLimit = 5 * time.Minute
	// hangFor is longer than a pause, and than the rest between two looks for what has expired.
	hangFor = 4 * time.Second
	// Faults meet the snapshot or restore named subject. The snapshot named earlier is taken before.
	subject, earlier = "subject", "earlier"
)

// story is what an operator does.
type story struct {
	name string
	// before is taken first if it names a store, and with thenDelete the namespace is deleted.
	before     snapshot.Request
	thenDelete bool
	// The story is to take a snapshot, or to restore, or with neither to delete the namespace.
	take    snapshot.Request
	restore snapshot.RestoreRequest
}

var (
	toWest = fleet.Place{Cluster: "west"}

	localSnapshot = story{name: "snapshot to local", take: snapshot.Request{Store: snapshot.Local}}
	restoring     = story{
		name: "restore under its own name", before: snapshot.Request{Store: vault}, thenDelete: true,
		restore: snapshot.RestoreRequest{From: snapshot.From{Snapshot: earlier}, Namespace: acme},
	}
	deleting = story{name: "deletion", before: snapshot.Request{Store: snapshot.Local}}
	stories  = []story{
		localSnapshot,
		{name: "snapshot to a folder", take: snapshot.Request{Store: vault}},
		expiry(snapshot.Local),
		expiry(vault),
		deleting,
		restoring,
		{name: "clone", restore: snapshot.RestoreRequest{From: snapshot.From{Namespace: acme}, Namespace: "copy"}},
	}
)

// expiry has a schedule's second snapshot take the place of its first. Both are soon overdue.
func expiry(store string) story {
	scheduled := snapshot.Request{Store: store, KeepFor: time.Second, Scheduled: true}
	return story{name: "expiry in " + store, before: scheduled, take: scheduled}
}

func (s story) takes() bool    { return s.take.Store != "" }
func (s story) restores() bool { return s.restore.Namespace != "" }

// tries leaves the calls that every capture makes alike to one story.
func (s story) tries(at point) bool {
	capturing := slices.Contains([]string{"Standing", "Peers.Facts", "Turn", "Pause", "Capture", "Seal"}, at.port) || at.port == "Read" && s.takes()
	return !capturing || s.name == localSnapshot.name
}

func (s story) mishaps() []mishap {
	const effects = writes | sends
	depose := func(w *world, p *process) { w.depose(p.cluster) }
	all := []mishap{
		{name: "fails before its effect", at: reads | effects, lost: true},
		{name: "its answer is lost", at: effects, unanswered: true},
		{name: "arrives late", at: sends, lost: true, late: time.Second},
		{name: "leader deposed", at: reads | effects, before: depose},
		{name: "caller killed", at: effects, after: func(w *world, p *process) { w.kill(p.node, downFor) }},
		{name: "every node killed", at: writes, after: func(w *world, _ *process) {
			for i, n := range w.nodes {
				w.kill(n, downFor+time.Duration(i)*lag/7)
			}
		}},
	}
	cancelIn := func(wait time.Duration) func(*world, *process) {
		return func(w *world, _ *process) { w.trouble(func() { s.cancel(w, wait) }) }
	}
	if s.takes() || s.restores() {
		all = append(all,
			mishap{name: "cancelled", at: effects, before: cancelIn(0)},
			mishap{name: "hangs and is cancelled", at: writes, hang: hangFor, before: cancelIn(hangFor - time.Second)},
			mishap{name: "cancelled and arrives late", at: sends, lost: true, late: time.Second, before: cancelIn(0)},
			mishap{name: "cancelled and caller killed", at: writes, hang: hangFor, before: func(w *world, p *process) {
				w.onCancel = func() { w.kill(p.node, downFor) }
				cancelIn(0)(w, p)
			}})
	}
	if s.take.Store == vault {
		all = append(all, mishap{name: "cancelled and the store fails", at: writes, hang: hangFor, before: func(w *world, p *process) {
			w.refusals = 1
			cancelIn(0)(w, p)
		}})
	}
	if (s.takes() || s.restores()) && s.before.Store == "" {
		all = append(all, mishap{name: "namespace deleted", at: effects, before: func(w *world, _ *process) { w.disturbed = true; w.delete() }})
	}
	if s.restores() {
		all = append(all,
			mishap{name: "a client takes the name", at: effects, before: func(w *world, _ *process) { w.takeName() }},
			mishap{name: "a shard is damaged", at: writes, before: func(w *world, _ *process) { w.spoiling, w.disturbed = true, true }})
	}
	return all
}

// delete is called with the lock held, as takeName is.
func (w *world) delete() {
	w.deleted = true
	w.commit(w.east, func(s *state) {
		c := s.catalogs[acme]
		c.State = catalog.Deleting
		s.catalogs[acme] = c
	})
}

// takeName creates the restore's namespace through west's follower, unless its gate or the host refuses.
func (w *world) takeName() {
	if w.west.nodes[1].process.ports.Registry.Get(w.making).Restoring == nil && w.west.head.catalogs[w.making].State == catalog.Absent {
		w.disturbed = true
		w.commit(w.west, func(s *state) {
			s.catalogs[w.making] = catalog.Catalog{Namespace: w.making, State: catalog.Active, Home: newcomer}
		})
	}
}

func (s story) cancel(w *world, wait time.Duration) {
	time.Sleep(wait + 1)
	ctx, service := w.look()
	var err error
	if s.restores() {
		_, err = service.CancelRestore(ctx, subject)
	} else {
		_, err = service.Cancel(ctx, subject)
	}
	w.locked(func() {
		if w.cancelled = err == nil; w.cancelled && w.onCancel != nil {
			w.onCancel()
		}
	})
}

// insist sends a request until it is accepted, or has a reason to be refused.
func (w *world) insist(send func(snapshot.Service) error) {
	var err error
	for range 20 {
		if _, service := w.look(); service != nil {
			var disturbed bool
			err = send(service)
			if w.locked(func() { disturbed = w.disturbed }); err == nil || disturbed {
				return
			}
		}
		time.Sleep(downFor)
	}
	w.locked(func() { w.violated("a request is refused: %v", err) })
}

func (w *world) take(ctx context.Context, name string, request snapshot.Request) {
	request.Name, request.Namespace = name, acme
	w.locked(func() { w.asked[name] = w.written })
	w.insist(func(service snapshot.Service) error {
		_, err := service.Create(ctx, request)
		return err
	})
}

func (w *world) restore(ctx context.Context, name string, request snapshot.RestoreRequest) {
	request.Name, request.Destination = name, toWest
	w.locked(func() { w.making, w.least = request.Namespace, w.asked[request.From.Snapshot] })
	w.insist(func(service snapshot.Service) error {
		_, err := service.Restore(ctx, request)
		return err
	})
}

// await waits until there is no reason to wait, and reports whether all is well.
func (w *world) await(reason func() string) (well bool) {
	for began, rest := time.Now(), lag; ; rest = min(2*rest, 20*time.Second) {
		time.Sleep(rest)
		var why string
		if w.locked(func() { why = w.busy() }); why == "" && reason != nil {
			why = reason()
		}
		w.locked(func() {
			if why != "" && time.Since(began) > storyLimit {
				w.violated("no end after %s: %s", storyLimit, why)
			}
			well = w.violation == ""
		})
		if why == "" || !well {
			return well
		}
	}
}

// kept returns the one snapshot that must be Completed at the end, or "" if there must be none.
func (s story) kept(w *world, listed []snapshot.Snapshot) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	failed := !slices.ContainsFunc(listed, func(l snapshot.Snapshot) bool { return l.Name == subject && l.Phase == snapshot.Completed })
	switch {
	case w.deleted && cmp.Or(s.take.Store, s.before.Store) != vault:
		return ""
	case s.takes() && (w.completed[subject] || !w.cancelled && (!w.disturbed || !failed)):
		return subject
	case s.before.Store != "":
		return earlier
	}
	return ""
}

// tell runs a story to its end, and returns the world as that left it.
func (s story) tell(t *testing.T, faults func(point) *mishap, plant func(*process)) (w *world) {
	// In memory, where there is such a folder, the stores' syncs cost nothing.
	folder, err := os.MkdirTemp("/dev/shm", "drover-snapshots") //nolint:usetesting // See above.
	if err != nil {
		folder = t.TempDir()
	}
	defer func() { assert.NoError(t, os.RemoveAll(folder)) }()
	require.NoError(t, os.Mkdir(filepath.Join(folder, vault), 0o700))
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		w = newWorld(ctx, *seed, folder)
		w.plant = plant
		defer w.running.Wait()
		defer w.locked(cancel)
		if s.begin(w) {
			s.play(w, faults)
		}
	})
	return w
}

func (s story) begin(w *world) (well bool) {
	w.locked(func() {
		for _, n := range w.nodes {
			w.boot(n)
		}
		w.elect(w.east)
		w.elect(w.west)
	})
	if well = w.await(nil); well && s.before.Store != "" {
		w.take(w.ctx, earlier, s.before)
		well = w.await(nil)
	}
	if well && s.thenDelete {
		w.locked(w.delete)
		well = w.await(nil)
	}
	return well
}

func (s story) play(w *world, faults func(point) *mishap) {
	w.locked(func() { w.faults, w.toWrite = faults, 40 })
	switch {
	case s.takes():
		w.take(w.ctx, subject, s.take)
	case s.restores():
		w.restore(w.ctx, subject, s.restore)
	default:
		w.locked(w.delete)
	}
	var kept string
	if !w.await(func() string {
		listed := w.list()
		kept = s.kept(w, listed)
		completed, names := slices.DeleteFunc(listed, func(l snapshot.Snapshot) bool { return l.Phase != snapshot.Completed }), ""
		for _, l := range completed {
			names += l.Name
		}
		if names != kept {
			return fmt.Sprintf("the Completed snapshots are %q, and should be %q", names, kept)
		}
		return w.leftOver(completed)
	}) {
		return
	}
	w.locked(func() {
		if w.faults = nil; s.takes() && w.cancelled && w.completed[subject] {
			w.violated("a snapshot was both cancelled and Completed")
		}
	})
	if s.restores() {
		w.checkRestored(subject)
	} else if kept != "" {
		w.locked(func() { w.cancelled, w.disturbed = false, false })
		ctx, _ := w.look()
		w.restore(ctx, "proof", snapshot.RestoreRequest{From: snapshot.From{Snapshot: kept}, Namespace: "proof"})
		if w.await(nil) {
			w.checkRestored("proof")
		}
	}
}

func none(point) *mishap { return nil }

func TestSnapshotsAndRestoresSurviveAFaultAtEveryPortCall(t *testing.T) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			plain := s.tell(t, none, nil)
			require.Empty(t, plain.violation)
			require.Equal(t, plain.passed, s.tell(t, none, nil).passed, "the run is not repeatable")
			covered, turn := 0, int(*seed)
			for _, m := range s.mishaps() {
				for _, at := range plain.passed {
					if m.at&at.kind == 0 || !s.tries(at) {
						continue
					}
					if turn++; turn%*stride != 0 {
						continue
					}
					covered++
					t.Run(m.name+"/"+at.String(), func(t *testing.T) {
						w := s.tell(t, only(at, m), nil)
						assert.Empty(t, w.violation)
						assert.Equal(t, 1, w.struck, "the fault point was never reached")
					})
				}
			}
			t.Logf("%d fault points covered, at %d port calls", covered, len(plain.passed))
		})
	}
}

func only(at point, m mishap) func(point) *mishap {
	return func(here point) *mishap {
		if here == at {
			return &m
		}
		return nil
	}
}

// keepingStore removes nothing.
type keepingStore struct{ snapshot.Store }

func (keepingStore) Remove(context.Context, snapshot.Info) error { return nil }

// unscheduledStore lists no snapshot as scheduled.
type unscheduledStore struct{ snapshot.Store }

func (s unscheduledStore) List(ctx context.Context, name string) ([]snapshot.Entry, error) {
	entries, err := s.Store.List(ctx, name)
	for i := range entries {
		entries[i].Info.Scheduled = false
	}
	return entries, err
}

func TestTheInvariantsCatchPlantedBugs(t *testing.T) {
	for _, bug := range []struct {
		name      string
		story     story
		plant     func(*process)
		violation string
	}{
		{"open before the sync", restoring, func(p *process) { p.ports.Storage = storage{process: p, neverSyncs: true} }, "before it is verified and synced"},
		{"purge nothing", deleting, func(p *process) {
			p.ports.Stores[snapshot.Local] = keepingStore{p.ports.Stores[snapshot.Local]}
		}, `are "earlier", and should be ""`},
		{"expire the last scheduled snapshot", expiry(vault), func(p *process) {
			p.ports.Stores[vault] = unscheduledStore{p.ports.Stores[vault]}
		}, `are "", and should be "subject"`},
	} {
		t.Run(bug.name, func(t *testing.T) {
			assert.Contains(t, bug.story.tell(t, none, bug.plant).violation, bug.violation)
		})
	}
}
