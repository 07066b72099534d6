package stores

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/catalog"
	"github.com/droverdb/drover/entities/shard"
	"github.com/droverdb/drover/internal/snapshot"
)

const keyHash = "argon2id-hash-of-the-owners-key"

// source is a snapshot of one shard, whose files are on disk.
type source struct {
	snapshot.Manifest
	folder  string
	content [][]byte
}

func noise(seed byte, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content)
	return content
}

// newSource has a log with the first content, and a sealed segment for each other.
func newSource(t testing.TB, uid string, content ...[]byte) source {
	t.Helper()
	s := source{folder: t.TempDir(), content: content}
	s.Info = snapshot.Info{
		Format: snapshot.Format, UID: uid, Name: "name-" + uid, Namespace: "acme", Incarnation: "first", Store: "vault",
		CreatedAt: time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC), Shards: 1,
	}
	s.Catalog = catalog.Catalog{Namespace: "acme", Users: []catalog.User{{ID: "acme:owner", Hash: keyHash}}, Collections: []catalog.Collection{{
		Name: "acme:Doc", Definition: json.RawMessage(`{"description":"<a> & \u003cb\u003e"}`), Shards: []catalog.Shard{{Name: "s", Activity: catalog.Open}},
	}}}
	image := snapshot.Image{Manifest: shard.Manifest{Shard: shard.ID{Collection: "acme:Doc", Name: "s"}, Active: true}}
	for i, bytes := range content {
		file := shard.File{Path: fmt.Sprintf("lsm/objects/segment-%d.db", i), Size: int64(len(bytes))}
		if i == 0 {
			file.Path = "lsm/objects/segment-0.wal"
		}
		image.Files, s.Info.Bytes = append(image.Files, file), s.Info.Bytes+file.Size
		require.NoError(t, os.WriteFile(s.pathOf(i), bytes, 0o600))
	}
	s.Shards = []snapshot.Image{image}
	return s
}

func (s source) pathOf(file int) string { return filepath.Join(s.folder, fmt.Sprint(file)) }

func (s source) Path(_ context.Context, ref snapshot.FileRef) (string, error) {
	return s.pathOf(ref.File), nil
}

func (s source) Open(_ context.Context, ref snapshot.FileRef, offset int64) (io.ReadCloser, error) {
	return io.NopCloser(bytes.NewReader(s.content[ref.File][offset:])), nil
}

func (s source) putInto(t testing.TB, store snapshot.Store) snapshot.Info {
	t.Helper()
	var counted meter
	info, err := store.Put(t.Context(), s.Manifest, s, &counted)
	require.NoError(t, err)
	require.Equal(t, s.Info.Bytes, counted.stored.Load())
	return info
}

// requireIn reads the snapshot back, from the start and from the middle of each file.
func (s source) requireIn(t testing.TB, store snapshot.Store) {
	t.Helper()
	m, files, err := store.Open(t.Context(), s.Info)
	require.NoError(t, err)
	require.Equal(t, s.Catalog, m.Catalog)
	require.Equal(t, s.Shards, m.Shards)
	for i, want := range s.content {
		if len(want) == 0 {
			continue
		}
		for _, offset := range []int{0, len(want) / 2} {
			content, err := files.Open(t.Context(), snapshot.FileRef{File: i}, int64(offset))
			require.NoError(t, err)
			got, err := io.ReadAll(content)
			require.NoError(t, err)
			require.NoError(t, content.Close())
			require.True(t, bytes.Equal(want[offset:], got), "file %d from %d", i, offset)
		}
	}
}

func verify(ctx context.Context, store snapshot.Store, info snapshot.Info) error {
	m, files, err := store.Open(ctx, info)
	if err == nil {
		_, err = snapshot.Verify(ctx, m, files, 0, time.Hour)
	}
	return err
}

type meter struct{ sent, stored atomic.Int64 }

func (m *meter) Sending(_ context.Context, bytes int) error {
	m.sent.Add(int64(bytes))
	return nil
}
func (m *meter) Stored(bytes int64) { m.stored.Add(bytes) }

// filesIn returns the paths of all files below a folder.
func filesIn(t testing.TB, folder string) (paths []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(folder, func(path string, item fs.DirEntry, err error) error {
		if err == nil && !item.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

// damages change a file's content. Nil means that the file is gone.
var damages = map[string]func([]byte) []byte{
	"changed":   func(content []byte) []byte { content[len(content)/2] ^= 1; return content },
	"truncated": func(content []byte) []byte { return content[:len(content)/2] },
	"emptied":   func(content []byte) []byte { return content[:0] },
	"missing":   func([]byte) []byte { return nil },
}

// whileDamaged runs a check for each damage to a file, and mends it.
func whileDamaged(t *testing.T, path string, check func(what string)) {
	t.Helper()
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for name, damage := range damages {
		require.NoError(t, os.Remove(path))
		if content := damage(bytes.Clone(whole)); content != nil {
			require.NoError(t, os.WriteFile(path, content, 0o600))
		}
		check(path + " is " + name)
		require.NoError(t, os.WriteFile(path, whole, 0o600))
	}
}
