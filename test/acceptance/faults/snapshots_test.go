package faults_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/test/harness"
)

const (
	// vault is a folder store that every node has.
	vault = "vault"
	// copySeconds is how long a limit on bytes makes an upload or a restore, so that a fault meets it.
	copySeconds = 3
	// workLimit outlasts the marker of a sweep that was killed, for which an upload waits.
	workLimit = 2 * harness.Patience
	// askLimit lets an operator go on to another node while one is paused.
	askLimit = 30 * time.Second
	// leftTheCluster is the one reason for which a snapshot or a clone may fail while there is room.
	leftTheCluster = "no longer serves namespace"
)

var workSerial atomic.Int64

// work is a snapshot, a restore or a clone.
type work struct {
	// route is "snapshots" or "restores", and request lacks only its name.
	route, name, request string
	of                   *customer
	// from is the snapshot of a restore, and into the namespace that it or a clone makes.
	from *work
	into string
	// keepFor is 0 for a snapshot that stays.
	keepFor time.Duration

	// Its moment lies between asked and ended.
	asked, ended time.Time
	status       struct {
		Phase       migration.Phase `json:"phase"`
		Error       string          `json:"error"`
		Destination harness.Place   `json:"destination"`
		Bytes       int64           `json:"bytes"`
	}
	err error
}

func newWork(route string, of *customer, request string, args ...any) *work {
	return &work{route: route, name: fmt.Sprintf("work%04d", workSerial.Add(1)), of: of, request: fmt.Sprintf(request, args...)}
}

func newSnapshot(of *customer, store string, keepFor time.Duration, rate int64) *work {
	w := newWork("snapshots", of, `"namespace":%q,"store":%q,"keep_for":%q,"max_bytes_per_second":%d`, of.name, store, keepFor, rate)
	w.keepFor = keepFor
	return w
}

// newRestore is a clone if it has no snapshot.
func newRestore(of *customer, from *work, to *harness.Cluster, rate int64) *work {
	source, into := fmt.Sprintf(`"namespace":%q`, of.name), fmt.Sprintf("copy%04d", workSerial.Add(1))
	if from != nil {
		source = fmt.Sprintf(`"snapshot":%q`, from.name)
	}
	w := newWork("restores", of, `"from":{%s},"namespace":%q,"destination":{"cluster":%q},"max_bytes_per_second":%d`, source, into, to.Name, rate)
	w.from, w.into = from, into
	return w
}

func (w *work) String() string {
	return fmt.Sprintf("%s {%s} is %s %s", w.name, w.request, w.status.Phase, w.status.Error)
}

func (w *work) path() string { return "/v1/drover/" + w.route + "/" + w.name }

// mayHaveExpired is false for no snapshot.
func (w *work) mayHaveExpired() bool {
	return w != nil && w.keepFor > 0 && time.Since(w.asked) >= w.keepFor
}

// run asks one node after another until the work has ended, which its name makes safe.
// It has no phase if it, or the snapshot that it restores, has expired first.
func (w *work) run(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, workLimit)
	defer cancel()
	nodes, turn := allNodes(), int(workSerial.Add(1))
	ask := func(method, path string, body any) error {
		ctx, cancel := context.WithTimeout(ctx, askLimit)
		defer cancel()
		turn++
		return nodes[turn%len(nodes)].Root().Do(ctx, method, path, body, &w.status)
	}
	accepted := false
	w.asked = time.Now()
	w.err = harness.Await(ctx, w.name+" to end", func() (err error) {
		if accepted {
			err = ask(http.MethodGet, w.path(), nil)
		} else {
			err = ask(http.MethodPost, "/v1/drover/"+w.route, json.RawMessage(fmt.Sprintf(`{"name":%q,%s}`, w.name, w.request)))
		}
		switch gone := harness.StatusOf(err) == http.StatusNotFound; {
		case gone && (accepted && w.mayHaveExpired() || !accepted && w.from.mayHaveExpired()):
			w.status.Phase = ""
			return nil
		case err != nil:
			return err
		case !w.status.Phase.Ended():
			accepted = true
			return errors.New(w.String())
		}
		return nil
	})
	w.ended = time.Now()
}

// snapshots takes, restores and clones while a round's fault strikes, and then checks what came of it.
type snapshots struct {
	random *rand.Rand
	// spare has Completed, and is restored in the next round. expiring have yet to go.
	spare    *work
	expiring []*work

	// These are of the present round.
	works   []*work
	running sync.WaitGroup
	kept    map[string]*work

	counts map[string]int
}

func newSnapshots(seed uint64) *snapshots {
	return &snapshots{random: rand.New(rand.NewPCG(seed, 1)), counts: map[string]int{}}
}

func (s *snapshots) String() string {
	var counts []string
	for _, what := range slices.Sorted(maps.Keys(s.counts)) {
		counts = append(counts, fmt.Sprintf("%s: %d", what, s.counts[what]))
	}
	return strings.Join(counts, ", ")
}

// plan chooses a round's work. One snapshot expires beside another that shares its chunks.
func (s *snapshots) plan(t *testing.T, customers []*customer) {
	if s.spare == nil || !slices.Contains(customers, s.spare.of) {
		s.spare = newSnapshot(customers[0], vault, 0, 0)
		s.spare.run(t.Context())
		require.NoError(t, s.spare.err)
	}
	require.NoError(t, east().Root().Do(t.Context(), http.MethodGet, s.spare.path(), nil, &s.spare.status))
	// The customers are much of a size, and grow from round to round.
	rate := max(s.spare.status.Bytes/copySeconds, migration.MinBytesPerSecond)
	stores, twice := []string{"local", vault, vault}, pick(s.random, customers)
	store := pick(s.random, stores)
	s.kept, s.works = map[string]*work{}, []*work{
		newSnapshot(twice, store, 0, rate),
		newSnapshot(twice, store, time.Duration(1+s.random.IntN(12))*time.Second, rate),
		newSnapshot(pick(s.random, customers), pick(s.random, stores), 0, rate),
		newRestore(s.spare.of, s.spare, pick(s.random, fleet.Clusters), rate),
		newRestore(pick(s.random, customers), nil, pick(s.random, fleet.Clusters), rate),
	}
}

// keepOrigin returns the keep_origin of a customer's move, which is about to be asked for.
func (s *snapshots) keepOrigin(c *customer) string {
	if s.works == nil || s.random.IntN(3) > 0 {
		return ""
	}
	s.kept[c.name] = &work{route: "snapshots", request: "kept by a move", of: c, asked: time.Now()}
	return "24h"
}

// start begins each piece of work within a second, which is about when the fault strikes.
func (s *snapshots) start(t *testing.T) {
	t.Cleanup(s.running.Wait)
	for _, w := range s.works {
		wait := time.Duration(s.random.Int64N(int64(time.Second)))
		s.running.Go(func() {
			if w.err = event.Wait(t.Context(), nil, wait); w.err == nil {
				w.run(t.Context())
			}
		})
	}
}

// moved notes the snapshot that a move has kept.
func (s *snapshots) moved(t *testing.T, status harness.Migration) {
	if w := s.kept[status.Namespace]; w != nil && status.Phase == migration.Completed {
		require.NotEmpty(t, status.KeptSnapshot, status)
		w.name, w.ended, w.status.Phase = status.KeptSnapshot, time.Now(), migration.Completed
		s.works = append(s.works, w)
		s.counts["copies kept by moves"]++
	}
}

// check restores each snapshot that has Completed, and adds what every copy holds to its customer's history.
func (s *snapshots) check(t *testing.T, f fault, struck, healed time.Time) {
	s.running.Wait()
	works, spent := s.works, []*work{}
	s.works, s.kept = nil, nil
	for _, w := range works {
		s.count(w, struck, healed)
		require.NoError(t, w.err, w)
		switch {
		case w.status.Phase == migration.Failed:
			require.True(t, f.fillsDisk || w.from == nil && strings.Contains(w.status.Error, leftTheCluster), "it did not survive: %s", w)
			w.checkLeftNothing(t)
		case w.into != "":
			s.read(t, w)
		case w.keepFor > 0:
			s.restore(t, w)
			s.expiring = append(s.expiring, w)
		default:
			s.restore(t, w)
			spent = append(spent, w)
		}
	}
	if len(spent) > 0 {
		i := s.random.IntN(len(spent))
		spent[i], s.spare = s.spare, spent[i]
	}
	for _, w := range spent {
		require.NoError(t, east().Root().Do(t.Context(), http.MethodDelete, w.path(), nil, nil), w)
	}
}

func (s *snapshots) count(w *work, struck, healed time.Time) {
	kind := w.route
	if w.into != "" && w.from == nil {
		kind = "clones"
	}
	if w.status.Phase != "" {
		s.counts[kind+" "+string(w.status.Phase)]++
	}
	if w.asked.Before(healed) && w.ended.After(struck) {
		s.counts[kind+" under way during a fault"]++
	}
}

func (w *work) checkLeftNothing(t *testing.T) {
	if w.into != "" {
		_, err := fleet.Cluster(w.status.Destination.Cluster).Root().Namespace(t.Context(), w.into)
		require.Equal(t, http.StatusNotFound, harness.StatusOf(err), w)
	}
}

// restore wants a snapshot to restore, unless its time has come.
func (s *snapshots) restore(t *testing.T, taken *work) {
	if taken.status.Phase == "" {
		return
	}
	w := newRestore(taken.of, taken, pick(s.random, fleet.Clusters), 0)
	w.run(t.Context())
	require.NoError(t, w.err, "%s, from %s", w, taken)
	if w.status.Phase == migration.Completed || !taken.mayHaveExpired() {
		s.read(t, w)
	}
}

// read counts a copy as a read of every key, at a moment while its snapshot was being
// taken. So the history is rejected if it lacks an earlier write, or has a later one.
func (s *snapshots) read(t *testing.T, w *work) {
	require.Equal(t, migration.Completed, w.status.Phase, w)
	taken := w
	if w.from != nil {
		taken = w.from
	}
	root := fleet.Cluster(w.status.Destination.Cluster).Node(w.status.Destination.Node).Root()
	values, err := valuesIn(t.Context(), root, w.into+":"+collection)
	require.NoError(t, err, w)
	w.of.history.AddScan(values, taken.asked, taken.ended, taken.name+", restored as "+w.into)
	require.NoError(t, root.DeleteNamespace(t.Context(), w.into))
	s.counts["copies checked against the history"]++
}

// awaitExpiry wants every snapshot with a time to go, and the spare one to outlast their sweeps.
func (s *snapshots) awaitExpiry(t *testing.T) {
	for _, w := range s.expiring {
		awaitTrue(t, w.name+" to expire", func() bool {
			return harness.StatusOf(east().Root().Do(t.Context(), http.MethodGet, w.path(), nil, nil)) == http.StatusNotFound
		})
		s.counts["snapshots expired"]++
	}
	if s.expiring = nil; s.spare != nil {
		s.restore(t, s.spare)
		require.NoError(t, s.spare.of.history.Check(), s.spare.of.name)
	}
}
