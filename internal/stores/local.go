package stores

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// localBlockBytes is how much of a local file one sum covers.
	localBlockBytes = 1 << 20

	entryFile, manifestFile, filesFolder = "info.json", "manifest.json", "files"
	damagedFolder, localNameFormat       = "damaged", "%d-%d"
	building, removing                   = ".tmp", ".gone"
)

type local struct {
	folder string

	mu sync.Mutex
	// busy has a channel for each snapshot that is being written or removed.
	busy map[string]chan struct{}
}

// NewLocal returns the store in a folder of the data disk, which it makes when needed.
func NewLocal(folder string) snapshot.Store {
	return &local{folder: folder, busy: map[string]chan struct{}{}}
}

func (l *local) Identify(context.Context, bool) (string, error) {
	return "", fault.Invalid.Errorf("store %s is each node's own, and has no id", snapshot.Local)
}

func (l *local) folderOf(uid string) (string, error) {
	if strings.HasSuffix(uid, building) || strings.HasSuffix(uid, removing) {
		return "", fault.Invalid.Errorf("uid %.140q has a reserved ending", uid)
	}
	return filepath.Join(l.folder, uid), fleet.CheckName("uid", uid)
}

// tryLock returns either how to unlock a snapshot, or what to wait for.
func (l *local) tryLock(uid string) (unlock func(), held <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if other, busy := l.busy[uid]; busy {
		return nil, other
	}
	done := make(chan struct{})
	l.busy[uid] = done
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.busy, uid)
		close(done)
	}, nil
}

// change runs work on a snapshot's folder, which nothing else changes meanwhile.
func (l *local) change(ctx context.Context, uid string, work func(folder string) error) error {
	folder, err := l.folderOf(uid)
	for err == nil {
		unlock, held := l.tryLock(uid)
		if unlock != nil {
			return func() error {
				defer unlock()
				return named(snapshot.Local, work(folder))
			}()
		}
		select {
		case <-held:
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return named(snapshot.Local, err)
}

func (l *local) List(_ context.Context, name string) (entries []snapshot.Entry, _ error) {
	found, err := os.ReadDir(l.folder)
	if err != nil {
		return nil, named(snapshot.Local, unlessAbsent(err))
	}
	for _, item := range found {
		folder, err := l.folderOf(item.Name())
		if err != nil || !item.IsDir() {
			continue
		}
		e, unusable := readLocalEntry(folder)
		switch {
		case fault.KindOf(unusable) == fault.NotFound:
			continue
		case fault.KindOf(unusable) == fault.Permanent:
			e.Info = snapshot.Info{UID: item.Name(), Name: item.Name(), Store: snapshot.Local}
		case unusable != nil:
			return nil, named(snapshot.Local, unusable)
		}
		if name != "" && e.Info.Name != name {
			continue
		}
		noted, err := notedIn(folder)
		if err != nil {
			return nil, named(snapshot.Local, err)
		} else if unusable == nil && len(noted) > 0 {
			unusable = damaged(e.Info.Name, "its file %s was found changed or missing", noted[0])
		}
		entries = append(entries, entryOf(e.Info, unusable))
	}
	return entries, nil
}

func readLocalEntry(folder string) (entry, error) {
	encoded, err := readPart(folder, entryFile, maxEntryBytes)
	if err != nil {
		return entry{}, err
	}
	return decodeEntry(encoded, filepath.Base(folder))
}

func readPart(folder, name string, limit int64) ([]byte, error) {
	file, err := openPart(folder, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readAtMost(file, limit)
}

// openPart tells a snapshot that was removed from one that has lost a file.
func openPart(folder, name string) (*os.File, error) {
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		return nil, fault.NotFound.Errorf("there is no snapshot %s", filepath.Base(folder))
	}
	file, err := os.Open(filepath.Join(folder, name))
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	if _, err := os.Stat(folder); errors.Is(err, fs.ErrNotExist) {
		return nil, fault.NotFound.Errorf("snapshot %s has been removed", filepath.Base(folder))
	}
	return nil, damaged(filepath.Base(folder), "%s is missing", name)
}

func (l *local) Open(ctx context.Context, info snapshot.Info) (snapshot.Manifest, snapshot.Files, error) {
	files, err := l.open(info.UID)
	if err = noting(files.folder, manifestFile, err); err == nil {
		err = files.recheck(ctx)
	}
	if err != nil {
		return snapshot.Manifest{}, nil, named(snapshot.Local, err)
	}
	return files.Manifest, files, nil
}

func (l *local) open(uid string) (files localFiles, err error) {
	if files.folder, err = l.folderOf(uid); err != nil {
		return files, err
	}
	e, err := readLocalEntry(files.folder)
	if err != nil {
		return files, err
	}
	encoded, err := readPart(files.folder, manifestFile, maxManifestBytes)
	if err != nil {
		return files, err
	}
	if plainDigest(encoded) != e.Manifest {
		return files, damaged(e.Info.Name, "its manifest is not what was written")
	}
	files.document, err = decodeDocument[uint64](encoded, e.Info, localBlockBytes)
	return files, err
}

func plainDigest(content []byte) string {
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

func (l *local) Remove(ctx context.Context, info snapshot.Info) error {
	return l.change(ctx, info.UID, func(folder string) error {
		if err := errors.Join(os.RemoveAll(folder+building), os.RemoveAll(folder+removing)); err != nil {
			return err
		}
		if err := unlessAbsent(os.Rename(folder, folder+removing)); err != nil {
			return err
		}
		if err := unlessAbsent(syncPath(l.folder)); err != nil {
			return err
		}
		return os.RemoveAll(folder + removing)
	})
}

func (l *local) Sweep(context.Context) error {
	found, err := os.ReadDir(l.folder)
	err = unlessAbsent(err)
	for _, item := range found {
		ending := filepath.Ext(item.Name())
		if ending != building && ending != removing {
			continue
		}
		if unlock, _ := l.tryLock(strings.TrimSuffix(item.Name(), ending)); unlock != nil {
			err = errors.Join(err, os.RemoveAll(filepath.Join(l.folder, item.Name())))
			unlock()
		}
	}
	return named(snapshot.Local, err)
}

// localFiles are those of one local snapshot. Its blocks are XXH3 sums.
type localFiles struct {
	document[uint64]
	folder string
}

func localName(ref snapshot.FileRef) string {
	return filepath.Join(filesFolder, fmt.Sprintf(localNameFormat, ref.Shard, ref.File))
}

func (f localFiles) Open(ctx context.Context, ref snapshot.FileRef, offset int64) (io.ReadCloser, error) {
	reader, err := f.open(ctx, ref, offset)
	if err != nil {
		return nil, named(snapshot.Local, err)
	}
	return reader, nil
}

func (f localFiles) open(ctx context.Context, ref snapshot.FileRef, offset int64) (*blockReader, error) {
	file, sums, err := f.file(ref, offset)
	if err != nil {
		return nil, err
	}
	content, err := openPart(f.folder, localName(ref))
	if fault.KindOf(err) == fault.NotFound {
		err = fault.Permanent.Errorf("%w", err)
	}
	if err != nil {
		return nil, noting(f.folder, localName(ref), err)
	}
	buffer := make([]byte, min(file.Size, localBlockBytes))
	load := func(block int, size int64) ([]byte, error) {
		_, err := content.ReadAt(buffer[:size], int64(block)*localBlockBytes)
		if errors.Is(err, io.EOF) || err == nil && xxh3.Hash(buffer[:size]) != sums[block] {
			err = damaged(f.Manifest.Info.Name, "%s of shard %s is not what was written", file.Path, f.Manifest.Shards[ref.Shard].Shard)
			err = noting(f.folder, localName(ref), err)
		}
		return buffer[:size], named(snapshot.Local, errors.Join(err, context.Cause(ctx)))
	}
	return &blockReader{load: load, close: content.Close, offset: offset, size: file.Size, blockBytes: localBlockBytes}, nil
}

func (f localFiles) Path(ctx context.Context, ref snapshot.FileRef) (string, error) {
	file, sums, err := f.file(ref, 0)
	if err != nil || !snapshot.Shareable(file) {
		return "", named(snapshot.Local, err)
	}
	reader, err := f.open(ctx, ref, 0)
	if err != nil {
		return "", named(snapshot.Local, err)
	}
	defer reader.Close()
	for block := range sums {
		if _, err := reader.load(block, min(localBlockBytes, file.Size-int64(block)*localBlockBytes)); err != nil {
			return "", err
		}
	}
	// A link would bring along whatever follows the bytes that were checked.
	path := filepath.Join(f.folder, localName(ref))
	if stat, err := os.Lstat(path); err != nil || !stat.Mode().IsRegular() || stat.Size() != file.Size {
		return "", named(snapshot.Local, err)
	}
	return path, nil
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
