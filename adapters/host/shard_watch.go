package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/weaviate/weaviate/adapters/repos/db"

	"github.com/droverdb/drover/usecases/shardmover"
)

// watch tells whether a shard has been written to, or replaced, since a moment,
// and whether any of its indexes has. For an active shard that is a change log
// and the indexes' identity. For an inactive one it is the state of its folder,
// whose time the host moves whenever it loads the shard.
type watch struct {
	localShard
	log      *writeLog
	identity *identity
	// The host can drop an index of an inactive shard, which changes only the
	// folder of its buckets. That follows a change of the collection's version.
	folder, buckets fs.FileInfo
	versionThen     uint64

	// holds counts those who share one hold on the shard's writes.
	holding sync.Mutex
	holds   int
	endHold func()
}

func (s localShard) watchWrites(ctx context.Context, open db.ShardLike) (*watch, error) {
	log, err := startWriteLog(ctx, open)
	if err != nil {
		return nil, err
	}
	return &watch{localShard: s, log: log, identity: identityOf(open, s.class(), s.version())}, nil
}

func (s localShard) watchFolder() (w *watch, err error) {
	w = &watch{localShard: s, versionThen: s.version()}
	if w.folder, err = statFolder(s.path); err == nil {
		w.buckets, err = statFolder(filepath.Join(s.path, "lsm"))
	}
	return w, err
}

// statFolder returns nil for a folder that is not there.
func statFolder(path string) (fs.FileInfo, error) {
	folder, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return folder, err
}

func untouched(path string, then fs.FileInfo) bool {
	now, err := statFolder(path)
	return err == nil && (now == nil) == (then == nil) && (now == nil || os.SameFile(now, then) && now.ModTime().Equal(then.ModTime()))
}

// Position returns how many writes there have been, or ErrLost. The host drops
// a log that it cannot append to, and lets the write succeed, so the log is
// asked first and its presence checked after.
func (w *watch) Position() (uint64, error) {
	if w.log == nil {
		if !untouched(w.path, w.folder) || w.isOpen() || w.version() != w.versionThen && !untouched(filepath.Join(w.path, "lsm"), w.buckets) {
			return 0, shardmover.ErrLost
		}
		return 0, nil
	}
	position := w.log.position()
	return position, w.useWatched(context.Background(), func(open db.ShardLike) error {
		if !w.identity.same(open, w.version()) {
			return fmt.Errorf("an index has changed: %w", shardmover.ErrLost)
		}
		return nil
	})
}

// useWatched is use, for as long as the shard is the one that is being logged.
func (w *watch) useWatched(ctx context.Context, work func(db.ShardLike) error) error {
	open, release, err := w.get(ctx)
	defer release()
	if err != nil || open != w.log.shard || !w.log.attached() {
		return shardmover.ErrLost
	}
	return work(open)
}

// holdWrites joins a hold that is in place, so that the replay does not wait for
// the throttle that is there to help it.
func (w *watch) holdWrites() (release func()) {
	w.holding.Lock()
	defer w.holding.Unlock()
	if w.holds++; w.holds == 1 {
		w.endHold = w.localShard.holdWrites()
	}
	return func() {
		w.holding.Lock()
		defer w.holding.Unlock()
		if w.holds--; w.holds == 0 {
			w.endHold()
		}
	}
}

// rotateLog starts a new file if the log's last one is full, so that forget can
// remove that.
func (w *watch) rotateLog(ctx context.Context) error {
	if !w.log.full() {
		return nil
	}
	release := w.holdWrites()
	defer release()
	return w.useWatched(ctx, func(db.ShardLike) error { return w.log.extend(ctx) })
}

// forget removes the log's files that hold nothing after a position.
func (w *watch) forget(position uint64) { w.remove(w.log.cut(position)) }

// Close ends the log and removes its files.
func (w *watch) Close() {
	if w.log != nil {
		w.remove(w.log.all())
	}
}

// remove also works if the shard has been closed. What stays behind, the host
// removes when it next loads the shard.
func (w *watch) remove(files []logFile) {
	ctx := context.Background()
	for _, file := range files {
		open, release, err := w.get(ctx)
		if err == nil && open == w.log.shard {
			_ = open.StopChangeCapture(ctx, file.name)
		}
		release()
		_ = file.log.Deactivate()
	}
}
