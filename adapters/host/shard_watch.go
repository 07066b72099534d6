package host

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/weaviate/weaviate/adapters/repos/db"

	"github.com/droverdb/drover/usecases/shardmover"
)

// watch tells whether a shard has been written to, or replaced, since a moment.
// For an active shard that is a change log, and for an inactive one the state
// of its folder, whose time the host moves whenever it loads the shard.
type watch struct {
	localShard
	log    *writeLog
	folder fs.FileInfo
}

func (s localShard) watchWrites(ctx context.Context, open db.ShardLike) (*watch, error) {
	log, err := startWriteLog(ctx, open)
	if err != nil {
		return nil, err
	}
	return &watch{localShard: s, log: log}, nil
}

func (s localShard) watchFolder() (*watch, error) {
	folder, err := os.Stat(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return &watch{localShard: s, folder: folder}, err
}

// Position returns how many writes there have been, or ErrLost. The host drops
// a log that it cannot append to, and lets the write succeed, so the log is
// asked first and its presence checked after.
func (w *watch) Position() (uint64, error) {
	if w.log == nil {
		now, err := w.watchFolder()
		same := err == nil && (now.folder == nil) == (w.folder == nil) &&
			(now.folder == nil || os.SameFile(now.folder, w.folder) && now.folder.ModTime().Equal(w.folder.ModTime()))
		if !same || w.isOpen() {
			return 0, shardmover.ErrLost
		}
		return 0, nil
	}
	position := w.log.position()
	return position, w.useWatched(context.Background(), func(db.ShardLike) error { return nil })
}

// useWatched is use, for as long as the shard is the one that is being logged.
func (w *watch) useWatched(ctx context.Context, work func(db.ShardLike) error) error {
	open, release, err := w.index.GetShard(ctx, w.id.Name)
	defer release()
	if err != nil || open != w.log.shard || !w.log.attached() {
		return shardmover.ErrLost
	}
	return work(open)
}

// turnLog starts a new file if the log's last one is full, so that forget can
// remove that.
func (w *watch) turnLog(ctx context.Context) error {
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
		open, release, err := w.index.GetShard(ctx, w.id.Name)
		if err == nil && open == w.log.shard {
			_ = open.StopChangeCapture(ctx, file.name)
		}
		release()
		_ = file.log.Deactivate()
	}
}
