package host

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/weaviate/weaviate/usecases/schema/namespacing"
	"github.com/zeebo/xxh3"
	"golang.org/x/sync/semaphore"

	"github.com/droverdb/drover/adapters/shardfiles"
	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
	"github.com/droverdb/drover/usecases/namespacesnapshot"
	"github.com/droverdb/drover/usecases/shardmover"
)

// snapshotStorage is Storage with a working folder that moves do not tidy.
type snapshotStorage struct{ *Storage }

// ForSnapshots returns the same shards as snapshots and restores need them, and
// the folder for the local store. Call it once.
func (s *Storage) ForSnapshots() (_ namespacesnapshot.Storage, localStore string, _ error) {
	own := &Storage{
		host: s.host, working: "snapshot-work", taskLocks: s.taskLocks, captureLocks: s.captureLocks, prefillLocks: s.prefillLocks,
		synced: map[shard.ID]time.Time{}, loads: map[string]*semaphore.Weighted{}, copies: map[shard.ID]*shardCopy{},
	}
	// Neither images nor staged files are of use to the next process.
	return snapshotStorage{own}, filepath.Join(s.host.DataPath(), ownFolder, "snapshots"), os.RemoveAll(own.folderOf(""))
}

// ReuseFiles has an arriving shard start from the files that earlier finds on this
// disk, by their paths in the shard. Call it before any move is served.
func (s *Storage) ReuseFiles(earlier func(ctx context.Context, namespace string, image shard.Manifest) map[string]string) {
	s.earlier = earlier
}

// stageEarlier links nothing into a try that has begun. A file that it cannot link is sent.
func (s *Storage) stageEarlier(ctx context.Context, uid string, m shard.Manifest) {
	staging := s.stagingOf(uid, m.Shard)
	if _, err := os.Lstat(staging); s.earlier == nil || err == nil {
		return
	}
	for file, path := range s.earlier(ctx, namespacing.NamespaceFromQualified(m.Shard.Collection), m) {
		_ = linkInto(staging, file, path)
	}
}

func linkInto(staging, file, path string) error {
	staged := filepath.Join(staging, file)
	return errors.Join(os.MkdirAll(filepath.Dir(staged), 0o777), os.Link(path, staged)) //nolint:gosec // The host's own mode.
}

func (s snapshotStorage) CaptureStray(ctx context.Context, uid string, id shard.ID, active bool) (shardmover.Image, error) {
	return s.capture(ctx, uid, id, entry{exists: true, active: active})
}

func (s snapshotStorage) FrozenPath(taken shardmover.Image, file int) string {
	return taken.(*image).PathOf(file) // Capture returns no other.
}

// Sync also forgets when the namespace's shards were synced, since a restore does it once.
func (s snapshotStorage) Sync(ctx context.Context, namespace string) error {
	err := s.Storage.Sync(ctx, namespace)
	s.mu.Lock()
	defer s.mu.Unlock()
	for id := range s.synced {
		if id.Check(namespace) == nil {
			delete(s.synced, id)
		}
	}
	return err
}

func (s snapshotStorage) StageFrom(ctx context.Context, uid string, m shard.Manifest, from snapshot.Files, index int) error {
	staging, offsets := s.stagingOf(uid, m.Shard), make([]int64, len(m.Files))
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	for i, file := range m.Files {
		if file.Size == 0 || !snapshot.Shareable(file) {
			continue
		}
		path, err := from.Path(ctx, snapshot.FileRef{Shard: index, File: i})
		if err == nil && path != "" {
			offsets[i], err = file.Size, linkInto(staging, file.Path, path)
		}
		if err != nil {
			return shardfiles.NameFullDisk(fmt.Errorf("link %s: %w", file.Path, err))
		}
	}

	ctx, cancel := context.WithCancel(ctx)
	stream, into := io.Pipe()
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stream.Close()
	defer cancel()
	writing.Go(func() {
		into.CloseWithError(fault.Contain(func() error {
			for i, file := range m.Files {
				if err := streamFile(ctx, into, from, snapshot.FileRef{Shard: index, File: i}, file.Size-offsets[i]); err != nil {
					return err
				}
			}
			return nil
		}))
	})
	return s.Stage(ctx, uid, m, offsets, stream)
}

// streamFile writes all of a file or none of it, as Stage reads it.
func streamFile(ctx context.Context, to io.Writer, from snapshot.Files, file snapshot.FileRef, size int64) error {
	sum := xxh3.New()
	if size > 0 {
		content, err := from.Open(ctx, file, 0)
		if err != nil {
			return err
		}
		defer content.Close()
		if _, err := io.CopyN(io.MultiWriter(to, sum), content, size); err != nil {
			return err
		}
	}
	return binary.Write(to, binary.BigEndian, sum.Sum64())
}
