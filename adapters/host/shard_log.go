package host

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/weaviate/weaviate/adapters/repos/db"
	"github.com/weaviate/weaviate/cluster/replication/changelog"

	"github.com/droverdb/drover/usecases/shardmover"
)

// logFileBytes is the size from which a log goes on in a new file.
const logFileBytes = 8 << 20

// writeLog numbers a shard's writes. The host's change logs only grow, and a
// move can be held for days, so it is a chain of them whose head can be removed.
type writeLog struct {
	shard db.ShardLike

	mu    sync.Mutex
	files []logFile
}

// logFile is one of the host's change logs. It holds the writes after base.
type logFile struct {
	name string
	log  *changelog.ChangeLog
	base uint64
}

func startWriteLog(ctx context.Context, open db.ShardLike) (*writeLog, error) {
	l := &writeLog{shard: open}
	return l, l.add(ctx, 0)
}

// extend starts the next file. No write may be in flight.
func (l *writeLog) extend(ctx context.Context) error { return l.add(ctx, l.position()) }

func (l *writeLog) add(ctx context.Context, base uint64) error {
	name := "drover-" + rand.Text()
	log, err := l.shard.ActivateChangeLog(ctx, name)
	if err != nil {
		return fmt.Errorf("start its change log: %w", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files = append(l.files, logFile{name: name, log: log, base: base})
	return nil
}

func (l *writeLog) all() []logFile {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.files)
}

func (l *writeLog) position() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.files[len(l.files)-1]
	return last.base + last.log.LSN()
}

// attached reports whether the host still appends to the log.
func (l *writeLog) attached() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	last := l.files[len(l.files)-1]
	log, ok := l.shard.GetChangeLog(context.Background(), last.name)
	return ok && log == last.log
}

// full is false while an earlier file is still needed, because the host
// appends each write to every file.
func (l *writeLog) full() bool {
	files := l.all()
	if len(files) > 1 {
		return false
	}
	info, err := os.Stat(files[0].log.Path())
	return err == nil && info.Size() >= logFileBytes
}

// cut takes off the files that hold nothing after a position.
func (l *writeLog) cut(position uint64) (spent []logFile) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.files) > 1 && l.files[1].base <= position {
		spent, l.files = append(spent, l.files[0]), l.files[1:]
	}
	return spent
}

// read passes on the writes after one position, up to another or until more
// returns false, and returns the position reached.
func (l *writeLog) read(ctx context.Context, after, upTo uint64, more func(*changelog.Entry) bool) (uint64, error) {
	first := l.all()[0]
	if after < first.base {
		return after, shardmover.ErrLost
	}
	tailer, err := first.log.NewTailerWithCap(after-first.base, upTo-first.base)
	if err != nil {
		return after, err
	}
	defer tailer.Close()
	for after < upTo {
		entry, err := tailer.Next(ctx)
		if err != nil {
			return after, err
		}
		if after = first.base + entry.LSN; !more(entry) {
			break
		}
	}
	return after, nil
}
