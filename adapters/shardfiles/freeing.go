package shardfiles

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/droverdb/drover/entities/event"
)

const (
	// freeBytes is how much of a file is freed at a time.
	freeBytes = 8 << 20
	// maxKept bounds the files that are kept open, and keptFor how long.
	maxKept = 128
	keptFor = 30 * time.Second
	// lookForDeleted is how often they are looked at.
	lookForDeleted = 10 * time.Millisecond
)

// Freer frees the disk of large deleted files in small steps. On ext4 with discard,
// deleting one frees it in one step, for which every writer on that disk waits.
//
// It keeps the files open, so that deleting them frees nothing. It deletes none
// itself, and shortens one only when it has no name left and nobody else has it
// open. The zero value is ready, and does nothing without Run.
type Freer struct {
	mu      sync.Mutex
	running bool
	kept    []keptFile
	added   event.Signal
}

type keptFile struct {
	*os.File
	until time.Time
}

// Expect says that the files under a folder are about to be deleted. One that it
// misses is freed as it would have been, so it has no error.
func (f *Freer) Expect(ctx context.Context, folder string) {
	if !freesInOneStep(folder) {
		return
	}
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil && info.Size() > freeBytes {
				f.keep(path)
			}
		}
		return ctx.Err()
	})
}

func (f *Freer) keep(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	// A second descriptor would count as somebody else's.
	if !f.running || len(f.kept) >= maxKept || slices.ContainsFunc(f.kept, func(k keptFile) bool { return k.Name() == path }) {
		return
	}
	if file, err := os.OpenFile(path, os.O_RDWR, 0); err == nil {
		f.kept = append(f.kept, keptFile{file, time.Now().Add(keptFor)})
		f.added.Fire()
	}
}

// Run frees files until the context ends, and then closes the rest.
func (f *Freer) Run(ctx context.Context) error {
	f.setRunning(true)
	defer func() {
		for _, k := range f.setRunning(false) {
			_ = k.Close()
		}
	}()
	for {
		added, wait := f.added.Next(), keptFor
		if f.freeDeleted(ctx) {
			wait = lookForDeleted
		}
		if err := event.Wait(ctx, added, wait); err != nil {
			return err
		}
	}
}

// setRunning hands over the files that are kept.
func (f *Freer) setRunning(running bool) (kept []keptFile) {
	f.mu.Lock()
	defer f.mu.Unlock()
	kept, f.kept, f.running = f.kept, nil, running
	return kept
}

// freeDeleted reports whether it had anything to look at.
func (f *Freer) freeDeleted(ctx context.Context) bool {
	f.mu.Lock()
	kept := slices.Clone(f.kept)
	f.mu.Unlock()
	for _, k := range kept {
		if size, ours := orphaned(k.File); ours {
			shorten(ctx, k.File, size)
		} else if time.Now().Before(k.until) {
			continue
		}
		f.mu.Lock()
		f.kept = slices.DeleteFunc(f.kept, func(other keptFile) bool { return other.File == k.File })
		f.mu.Unlock()
		_ = k.Close() // Nothing was written.
	}
	return len(kept) > 0
}

// shorten leaves the disk to others for half as long as each step took.
func shorten(ctx context.Context, file *os.File, size int64) {
	for size > 0 {
		began := time.Now()
		if size = max(size-freeBytes, 0); file.Truncate(size) != nil || event.Wait(ctx, nil, time.Since(began)/2) != nil {
			return
		}
	}
}
