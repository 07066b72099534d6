package host

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/adapters/repos/db/lsmkv"
	"github.com/weaviate/weaviate/adapters/repos/db/queue"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/event"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/usecases/shardmover"
)

const (
	// flushFromBytes is the size of a write-ahead log from which it is flushed
	// before the image, so that the destination need not replay it.
	flushFromBytes = 2 << 20
	// A capture tries again while the host is busy with the shard, within this limit.
	captureLimit      = 10 * time.Minute
	captureRetryDelay = 20 * time.Millisecond
)

var errShardBusy = errors.New("the host is flushing, compressing or backing up the shard")

// Capture implements shardmover.Source.
//
// The image of an active shard is what a kill -9 would leave at a moment when no
// write is in flight: segments, and each log up to its size at that moment. The
// host's own snapshot flushes and syncs every bucket instead, which would hold
// writes for 40 to 220 ms and leave out the newest HNSW and geo logs. Here
// they are held for as long as it takes to link the files.
func (s *Storage) Capture(ctx context.Context, uid string, id shard.ID, active bool) (shardmover.Image, error) {
	return s.capture(ctx, uid, id, entry{exists: true, mine: true, active: active})
}

// capture returns ErrLost unless the schema says what is expected of the shard.
func (s *Storage) capture(ctx context.Context, uid string, id shard.ID, expected entry) (shardmover.Image, error) {
	local, err := s.host.localShard(id)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, captureLimit)
	defer cancel()
	for {
		if err := local.ensureActivity(ctx, expected); err != nil {
			return nil, err
		}
		var taken *image
		if folder := filepath.Join(s.folderOf(uid), "frozen", rand.Text()); expected.active {
			taken, err = local.captureActive(ctx, s, folder)
		} else {
			taken, err = local.captureInactive(folder)
		}
		if err == nil {
			return taken, nil
		}
		if !errors.Is(err, errShardBusy) && !errors.Is(err, shardfiles.ErrChanged) {
			return nil, err
		}
		if waitErr := event.Wait(ctx, nil, captureRetryDelay); waitErr != nil {
			return nil, errors.Join(err, waitErr)
		}
	}
}

// ensureActivity checks the shard's entry, and opens or closes it as that says,
// should the host have left that for later, or to the shard's own node.
func (s localShard) ensureActivity(ctx context.Context, expected entry) error {
	if s.entry() == expected && s.isOpen() == expected.active {
		return nil
	}
	return s.withTenantsLocked(func(e entry) error {
		switch {
		case e != expected:
			return shardmover.ErrLost
		case e.active:
			return s.index.LoadLocalShardForMovement(ctx, s.id.Name)
		default:
			return s.index.UnloadLocalShard(ctx, s.id.Name)
		}
	})
}

func (s localShard) captureInactive(folder string) (*image, error) {
	w, err := s.watchFolder()
	if err != nil {
		return nil, err
	}
	frozen, err := shardfiles.Freeze(s.path, folder)
	if err != nil {
		return nil, err
	}
	taken := &image{watch: w, Frozen: frozen}
	if _, err := w.Position(); err != nil {
		taken.Close()
		return nil, err
	}
	return taken, nil
}

func (s localShard) captureActive(ctx context.Context, storage *Storage, folder string) (taken *image, err error) {
	storage.captureLocks.Lock(s.path)
	defer storage.captureLocks.Unlock(s.path)
	var cursor *lsmkv.CursorReplace
	err = s.withBackgroundPaused(ctx, func(paused db.ShardLike, tasks []*queue.DiskQueue) error {
		// Not by PrepareForBackup, whose new commit log would have the host compact the
		// last one, and so drop a small HFresh index's only centroid.
		resume, err := storage.pauseTasks(ctx, s.id.Name, tasks)
		defer resume()
		if err != nil {
			return err
		}
		release := s.holdWrites()
		defer release()
		return s.use(ctx, func(open db.ShardLike) error {
			if open != paused {
				return errShardBusy
			}
			taken, cursor, err = s.freeze(ctx, open, folder)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	taken.count(ctx, cursor)
	return taken, nil
}

// freeze runs while writes are held, so it waits for nothing.
func (s localShard) freeze(ctx context.Context, open db.ShardLike, folder string) (*image, *lsmkv.CursorReplace, error) {
	for _, bucket := range open.Store().GetBucketsByName() {
		flushing := bucketFlushLock.in(bucket)
		if !flushing.TryLock() {
			return nil, nil, errShardBusy
		}
		defer flushing.Unlock() // All are held until the files are linked.
	}
	x := indexesOf(open, s.id.Collection)
	if err := x.flush(open); err != nil {
		return nil, nil, fmt.Errorf("flush it: %w", err)
	}
	for _, queue := range x.allQueues() {
		// This seals the queue's last chunk, whose header would change later.
		if _, err := queue.ForceSwitch(ctx, s.path); err != nil {
			return nil, nil, fmt.Errorf("seal its indexing queue: %w", err)
		}
	}
	frozen, err := shardfiles.Freeze(s.path, folder)
	if err != nil {
		return nil, nil, err
	}
	w, err := s.watchWrites(ctx, open)
	if err != nil {
		frozen.Remove()
		return nil, nil, err
	}
	if !s.index.AsyncIndexingEnabled {
		w.identity.watchTraining(open)
	}
	return &image{watch: w, Frozen: frozen}, x.objects.CursorReplaceReusable(), nil
}

// withBackgroundPaused runs work while the shard neither compacts nor works off
// its indexing queues. Stopping them can take seconds, and writes go on meanwhile.
// No reference to the shard is kept during work, which takes the write lock.
// work gets the task queues of HFresh, which still run.
func (s localShard) withBackgroundPaused(ctx context.Context, work func(db.ShardLike, []*queue.DiskQueue) error) error {
	var paused db.ShardLike
	var tasks []*queue.DiskQueue
	var resumes []func()
	defer func() {
		// A shard that has been closed has nothing to resume.
		_ = s.use(context.WithoutCancel(ctx), func(open db.ShardLike) error {
			if open == paused {
				for _, resume := range slices.Backward(resumes) {
					resume()
				}
			}
			return nil
		})
	}()
	err := s.use(ctx, func(open db.ShardLike) (err error) {
		paused, tasks = open, indexesOf(open, s.id.Collection).taskQueues()
		resumes, err = s.stopBackground(ctx, open)
		return err
	})
	if err != nil {
		return err
	}
	return work(paused, tasks)
}

// stopBackground returns how to resume what it stopped, also with an error.
func (s localShard) stopBackground(ctx context.Context, open db.ShardLike) (resumes []func(), err error) {
	x, later := indexesOf(open, s.id.Collection), context.WithoutCancel(ctx)
	// The host's pauses do not count, so ours must not end a backup's or an upgrade's.
	if indexBackup.in(s.index).Load() != nil || x.upgrading() {
		return nil, errShardBusy
	}
	resumes = append(resumes, func() { _ = open.Store().ResumeCompaction(later) })
	if err := open.Store().PauseCompaction(ctx); err != nil {
		return resumes, err
	}
	if err := flushLargeLogs(open); err != nil {
		return resumes, err
	}
	if s.index.AsyncIndexingEnabled {
		for _, queue := range x.queues {
			resumes = append(resumes, func() {
				if !upgrading(*queueIndex.in(queue)) {
					queue.Resume()
				}
			})
			if err := queue.Pause(ctx); err != nil {
				return resumes, err
			}
		}
	}
	if x.upgrading() {
		return resumes, errShardBusy
	}
	return resumes, nil
}

func (x indexes) upgrading() bool {
	for _, index := range x.vectors {
		if upgrading(index) {
			return true
		}
	}
	return false
}

// upgrading reports whether an index is being compressed, or turned from flat to HNSW.
func upgrading(index db.VectorIndex) bool {
	upgradable, ok := index.(interface{ UpgradeInProgress() bool })
	return ok && upgradable.UpgradeInProgress()
}

func flushLargeLogs(open db.ShardLike) error {
	for _, bucket := range open.Store().GetBucketsByName() {
		entries, err := os.ReadDir(bucket.GetDir())
		if err != nil {
			return err
		}
		large := slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
			if filepath.Ext(entry.Name()) != ".wal" {
				return false
			}
			info, err := entry.Info()
			return err == nil && info.Size() >= flushFromBytes
		})
		if large {
			// A read-only shard refuses, and then its log travels as it is.
			_ = bucket.FlushMemtable()
		}
	}
	return nil
}
