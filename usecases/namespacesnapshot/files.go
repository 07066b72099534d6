package namespacesnapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/entities/fleet"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
)

const (
	// partBytes is how much of a file one call between nodes carries.
	partBytes = 4 << 20
	// verifyFor is how long one request reads a snapshot back.
	verifyFor = 5 * time.Second
	// maxOpened bounds the manifests that a node keeps in memory for its readers.
	maxOpened = 4
)

type openSnapshot struct {
	manifest snapshot.Manifest
	files    snapshot.Files
}

// open returns a snapshot from its store, or from the node that has it.
func (n *node) open(ctx context.Context, info snapshot.Info) (snapshot.Manifest, snapshot.Files, error) {
	if info.Store == snapshot.Local && info.Origin != n.Self {
		m, err := n.calls.Manifest(ctx, info.Origin, info)
		if err == nil {
			err = m.Check()
		}
		if err != nil {
			return m, nil, fmt.Errorf("read snapshot %s on %s: %w", info.Name, info.Origin, err)
		}
		return m, peerFiles{node: n, at: info.Origin, info: info, images: m.Shards}, nil
	}
	store, err := n.store(info.Store)
	if err != nil {
		return snapshot.Manifest{}, nil, err
	}
	return store.Open(ctx, info)
}

// openLocal spares a reader of many parts the manifest's decoding for each.
func (n *node) openLocal(ctx context.Context, info snapshot.Info) (o openSnapshot, err error) {
	n.mu.Lock()
	o, known := n.opened[info.UID]
	n.mu.Unlock()
	if known {
		return o, nil
	}
	if o.manifest, o.files, err = n.local().Open(ctx, info); err != nil {
		return o, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.opened) >= maxOpened {
		clear(n.opened)
	}
	n.opened[info.UID] = o
	return o, nil
}

func (n *node) manifest(ctx context.Context, _ fleet.Place, info snapshot.Info) (snapshot.Manifest, error) {
	m, _, err := n.local().Open(ctx, info)
	return m, err
}

func (n *node) verify(ctx context.Context, _ fleet.Place, v snapshot.Verifying) (snapshot.Verification, error) {
	m, files, err := n.open(ctx, v.Info)
	if err != nil {
		return snapshot.Verification{}, err
	}
	return snapshot.Verify(ctx, m, files, v.From, verifyFor)
}

func (n *node) remove(ctx context.Context, _ fleet.Place, info snapshot.Info) (none, error) {
	err := n.local().Remove(ctx, info)
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.opened, info.UID)
	return none{}, err
}

func (n *node) read(ctx context.Context, from fleet.Place, r snapshot.Reading) (part snapshot.Part, err error) {
	var files snapshot.Files = capturedFiles{node: n, uid: r.Info.UID, run: r.Run}
	if r.Run != 0 {
		_, err = n.capturing(ctx, from, r.Info.UID)
	} else {
		var o openSnapshot
		if o, err = n.openLocal(ctx, r.Info); err == nil {
			files = o.files
			_, err = fileAt(o.manifest.Shards, r.File)
		}
	}
	if err != nil {
		return part, err
	}
	content, err := files.Open(ctx, r.File, r.Offset)
	if err != nil {
		return part, err
	}
	defer content.Close()
	part.Bytes, err = io.ReadAll(io.LimitReader(content, partBytes))
	part.Sum = xxh3.Hash(part.Bytes)
	return part, err
}

func fileAt(images []snapshot.Image, ref snapshot.FileRef) (shard.File, error) {
	if ref.Shard < 0 || ref.Shard >= len(images) || ref.File < 0 || ref.File >= len(images[ref.Shard].Files) {
		return shard.File{}, fault.Invalid.Errorf("the snapshot has no file %d in shard %d", ref.File, ref.Shard)
	}
	return images[ref.Shard].Files[ref.File], nil
}

// capturedFiles are those of this node's images.
type capturedFiles struct {
	node *node
	uid  string
	run  uint64
}

func (f capturedFiles) find(ref snapshot.FileRef) (path string, file shard.File, err error) {
	err = f.node.withRun(f.uid, f.run, func(shards []*capturedShard) (err error) {
		if ref.Shard < 0 || ref.Shard >= len(shards) {
			return fault.Invalid.Errorf("there is no image %d", ref.Shard)
		}
		image := shards[ref.Shard].image
		if file, err = fileAt([]snapshot.Image{{Manifest: image.Manifest()}}, snapshot.FileRef{File: ref.File}); err == nil {
			path = f.node.Storage.FrozenPath(image, ref.File)
		}
		return err
	})
	return path, file, err
}

func (f capturedFiles) Path(_ context.Context, ref snapshot.FileRef) (string, error) {
	path, _, err := f.find(ref)
	return path, err
}

func (f capturedFiles) Open(_ context.Context, ref snapshot.FileRef, offset int64) (io.ReadCloser, error) {
	path, file, err := f.find(ref)
	if err != nil {
		return nil, err
	}
	content, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(content, offset, file.Size-offset), content}, nil
}

// gatheredFiles says, for each shard of a manifest, which holder has it.
type gatheredFiles []heldShard

type heldShard struct {
	files snapshot.Files
	index int
}

func (g gatheredFiles) Path(ctx context.Context, ref snapshot.FileRef) (string, error) {
	return g[ref.Shard].files.Path(ctx, snapshot.FileRef{Shard: g[ref.Shard].index, File: ref.File})
}

func (g gatheredFiles) Open(ctx context.Context, ref snapshot.FileRef, offset int64) (io.ReadCloser, error) {
	return g[ref.Shard].files.Open(ctx, snapshot.FileRef{Shard: g[ref.Shard].index, File: ref.File}, offset)
}

// peerFiles lie on another node: in its local snapshot or, with a run, in its images.
type peerFiles struct {
	node   *node
	at     fleet.Place
	info   snapshot.Info
	run    uint64
	images []snapshot.Image
}

func (peerFiles) Path(context.Context, snapshot.FileRef) (string, error) { return "", nil }

func (f peerFiles) Open(ctx context.Context, ref snapshot.FileRef, offset int64) (io.ReadCloser, error) {
	file, err := fileAt(f.images, ref)
	if err != nil {
		return nil, err
	}
	var pending []byte
	return io.NopCloser(readerFunc(func(into []byte) (int, error) {
		if len(pending) == 0 {
			if offset >= file.Size {
				return 0, io.EOF
			}
			part, err := f.node.calls.Read(ctx, f.at, snapshot.Reading{Info: f.info, Run: f.run, File: ref, Offset: offset})
			if size := int64(len(part.Bytes)); err == nil && (size == 0 || size > file.Size-offset || xxh3.Hash(part.Bytes) != part.Sum) {
				err = errors.New("it was damaged on the way")
			}
			if err != nil {
				return 0, fmt.Errorf("read %s on %s: %w", file.Path, f.at, err)
			}
			pending, offset = part.Bytes, offset+int64(len(part.Bytes))
		}
		copied := copy(into, pending)
		pending = pending[copied:]
		return copied, nil
	})), nil
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(into []byte) (int, error) { return f(into) }

// meteredFiles counts what a restore reads, and keeps it to the rate limits. Links cost nothing.
type meteredFiles struct {
	files  snapshot.Files
	images []snapshot.Image
	meter  snapshot.Meter
}

func (f meteredFiles) Path(ctx context.Context, ref snapshot.FileRef) (string, error) {
	path, err := f.files.Path(ctx, ref)
	if path != "" {
		f.meter.Stored(f.images[ref.Shard].Files[ref.File].Size)
	}
	return path, err
}

func (f meteredFiles) Open(ctx context.Context, ref snapshot.FileRef, offset int64) (io.ReadCloser, error) {
	content, err := f.files.Open(ctx, ref, offset)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{readerFunc(func(into []byte) (int, error) {
		size, err := content.Read(into)
		if waitErr := f.meter.Sending(ctx, size); waitErr != nil {
			return 0, waitErr
		}
		f.meter.Stored(int64(size))
		return size, err
	}), content}, nil
}
