package clusters

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/droverdb/drover/adapters/generated/payload"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/migration"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/test/harness"
	"github.com/droverdb/drover/test/workload"
)

const (
	vault         = "vault"
	snapshotsPath = "/v1/drover/snapshots"
	restoresPath  = "/v1/drover/restores"
	movesPath     = "/v1/drover/migrations"
	// restored is the name of every clone and restored namespace.
	restored = "restored"
)

// job is the status of a snapshot, a restore or a move.
type job struct {
	Name         string             `json:"name"`
	Phase        migration.Phase    `json:"phase"`
	Error        string             `json:"error"`
	BytesAdded   int64              `json:"bytes_added"`
	Progress     migration.Progress `json:"progress"`
	KeptSnapshot string             `json:"kept_snapshot"`
}

func (s *stage) storeDir() string { return filepath.Join(s.fleet.Dir, vault) }

// complete posts a request, and waits until it is Completed.
func complete[Request any](ctx context.Context, node *harness.Node, path string, request Request) (j job, err error) {
	began := time.Now()
	for err = node.Root().Do(ctx, http.MethodPost, path, request, &j); err == nil && !j.Phase.Ended(); {
		if err = event.Wait(ctx, nil, pollGap(began)); err == nil {
			err = node.Root().Do(ctx, http.MethodGet, path+"/"+j.Name, nil, &j)
		}
	}
	if err == nil && j.Phase != migration.Completed {
		err = fmt.Errorf("%s/%s is %s: %s", path, j.Name, j.Phase, j.Error)
	}
	return j, err
}

func (s *stage) snapshot(ctx context.Context) (job, error) {
	s.fresh = false
	return complete(ctx, s.owner, snapshotsPath, payload.SnapshotRequest{Name: s.newName("snapshot-"), Namespace: s.namespace, Store: vault})
}

func (s *stage) restore(ctx context.Context, from payload.RestoreSource, to *harness.Node) error {
	s.fresh = false
	_, err := complete(ctx, to, restoresPath, payload.RestoreRequest{From: from, Namespace: restored, Destination: payload.Place{Cluster: to.Cluster.Name}})
	return err
}

// dropRestored checks that the new namespace has the data, and deletes it.
func (s *stage) dropRestored(ctx context.Context, node *harness.Node) error {
	if err := s.set.checkLoaded(ctx, node.Root(), restored+":"+collection); err != nil {
		return err
	}
	return deleteNamespace(ctx, node, restored)
}

// emptyStore deletes the snapshots, and waits until the next one would be a first.
func (s *stage) emptyStore(ctx context.Context, snapshots ...job) error {
	for _, j := range snapshots {
		if err := s.owner.Root().Do(ctx, http.MethodDelete, snapshotsPath+"/"+j.Name, nil, nil); err != nil {
			return err
		}
	}
	defer syscall.Sync() // Or else the next sample's syncs would pay for the removal.
	return harness.Await(ctx, "the store to be swept", func() error {
		left, err := os.ReadDir(filepath.Join(s.storeDir(), "namespaces"))
		if len(left) > 0 {
			return errors.New("it still has chunks")
		}
		return err
	})
}

// snapshotAndRestore goes through the folder to the other cluster, and notes when the snapshot ended.
func (s *stage) snapshotAndRestore(ctx context.Context, m *sample) (job, error) {
	began := time.Now()
	taken, err := s.snapshot(ctx)
	if err != nil {
		return taken, err
	}
	m.StoredSeconds, m.DataMB = time.Since(began).Seconds(), float64(taken.BytesAdded)/megabyte
	return taken, s.restore(ctx, payload.RestoreSource{Snapshot: taken.Name}, s.other)
}

// throughStore runs under the writer, as backupAndRestore does. The namespace stays
// where it is, so that is where its writes are looked for.
func (s *stage) throughStore(ctx context.Context) (m sample, err error) {
	var taken job
	acknowledged, err := s.writeDuring(ctx, &m, func() error {
		return m.measure(ctx, s.nodes(), func() (err error) {
			taken, err = s.snapshotAndRestore(ctx, &m)
			return err
		})
	})
	if err == nil {
		m.Lost, err = s.countMissing(ctx, s.owner.Client(s.key), acknowledged)
	}
	if err != nil {
		return m, err
	}
	return m, errors.Join(s.dropRestored(ctx, s.other), s.emptyStore(ctx, taken))
}

func (s *stage) storeMemory(ctx context.Context) (sample, error) {
	var taken job
	m, err := s.memoryDuring(ctx, restored, func(m *sample) (err error) {
		taken, err = s.snapshotAndRestore(ctx, m)
		return err
	})
	if err != nil {
		return m, err
	}
	return m, errors.Join(s.dropRestored(ctx, s.other), s.emptyStore(ctx, taken))
}

var loadedPattern = regexp.MustCompile(`Completed loading shard \S+ in ([0-9.hmµns]+)`)

// clones restarts the nodes once for each sample, to learn from the owner's log
// how long the host takes to load the shard. It returns how to take the samples.
func (s *stage) clones(ctx context.Context, count int) (func(context.Context) (sample, error), error) {
	var loads []time.Duration
	for range count {
		before := len(s.owner.Logs())
		if err := s.restart(ctx, s.wiring); err != nil {
			return nil, err
		}
		if err := errors.Join(s.set.checkLoaded(ctx, s.owner.Root(), s.namespace+":"+collection), s.settle(ctx)); err != nil {
			return nil, err
		}
		var longest time.Duration // A neighbour's shard is far smaller.
		for _, match := range loadedPattern.FindAllStringSubmatch(s.owner.Logs()[before:], -1) {
			took, err := time.ParseDuration(match[1])
			if err != nil {
				return nil, err
			}
			longest = max(longest, took)
		}
		if longest == 0 {
			return nil, errors.New("the host has not logged how long it took to load the shard")
		}
		loads = append(loads, longest)
	}
	return func(ctx context.Context) (m sample, err error) {
		m.Floor, loads = &sample{Seconds: loads[0].Seconds()}, loads[1:]
		err = m.measure(ctx, s.nodes(), func() error { return s.restore(ctx, payload.RestoreSource{Namespace: s.namespace}, s.owner) })
		if err == nil {
			err = s.weighClone(&m)
		}
		if err != nil {
			return m, err
		}
		return m, errors.Join(s.dropRestored(ctx, s.owner), s.settle(ctx))
	}, nil
}

// weighClone notes the size of the clone's sealed files, and of those that no other name shares.
func (s *stage) weighClone(m *sample) error {
	folder := folderOf(s.owner, restored)
	paths, err := listFiles(folder)
	for _, path := range paths {
		var stat syscall.Stat_t
		if syscall.Stat(path, &stat) != nil {
			continue // A compaction has taken it.
		}
		size := float64(stat.Size) / megabyte
		_, inShard, _ := strings.Cut(strings.TrimPrefix(path, folder+"/"), "/")
		if shard.KindOf(inShard) != shard.Sealed {
			m.UnsealedMB += size
		} else if m.DataMB += size; stat.Nlink == 1 {
			m.AddedMB += size
		}
	}
	return err
}

// changeSome gives one object in a hundred, spread over the data set, another vector.
func (s *stage) changeSome(ctx context.Context) error {
	const every = 100
	s.serial++
	var objects []harness.Object
	for n := s.serial % every; n < s.set.objects; n += every {
		objects = append(objects, newObject("", n, between(s.examples, s.serial*writerIDs+n)))
	}
	if err := workload.Import(ctx, s.owner.Client(s.key), objects); err != nil {
		return err
	}
	return s.settle(ctx)
}

// laterSnapshots takes a first snapshot, one more at once, and one after a change.
func (s *stage) laterSnapshots(ctx context.Context) (m sample, err error) {
	first, err := s.snapshot(ctx)
	if err != nil {
		return m, err
	}
	same, err := s.snapshot(ctx)
	if err == nil {
		err = s.changeSome(ctx)
	}
	if err != nil {
		return m, err
	}
	var changed job
	if err := m.measure(ctx, s.nodes(), func() (err error) {
		changed, err = s.snapshot(ctx)
		return err
	}); err != nil {
		return m, err
	}
	m.DataMB, m.UnchangedMB, m.AddedMB = float64(first.BytesAdded)/megabyte, float64(same.BytesAdded)/megabyte, float64(changed.BytesAdded)/megabyte
	return m, s.emptyStore(ctx, first, same, changed)
}

// moveBack moves the namespace away with keep_origin, changes it there, and moves it back.
func (s *stage) moveBack(ctx context.Context) (m sample, err error) {
	move := func(keep string) (job, error) {
		s.fresh = false
		s.owner, s.other = s.other, s.owner
		return complete(ctx, s.other, movesPath, payload.MigrationRequest{
			Name: s.newName("move-"), Namespace: s.namespace, Destination: payload.Place{Cluster: s.owner.Cluster.Name}, KeepOrigin: keep,
		})
	}
	away, err := move("1h")
	if err != nil {
		return m, err
	}
	if away.KeptSnapshot == "" {
		return m, fmt.Errorf("move %s has kept no snapshot", away.Name)
	}
	if err := s.changeSome(ctx); err != nil {
		return m, err
	}
	var back job
	if err := m.measure(ctx, s.nodes(), func() (err error) {
		back, err = move("")
		return err
	}); err != nil {
		return m, err
	}
	m.DataMB, m.SentMB = float64(away.Progress.BytesSent)/megabyte, float64(back.Progress.BytesSent)/megabyte
	return m, s.owner.Root().Do(ctx, http.MethodDelete, snapshotsPath+"/"+away.KeptSnapshot, nil, nil)
}
