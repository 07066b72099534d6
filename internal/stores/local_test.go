package stores

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/snapshot"
)

func TestLocalLinksSealedFilesAndCopiesTheRest(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "own", "snapshots")
	store, s := NewLocal(folder), newSource(t, "a", noise(1, 1000), noise(2, 2*localBlockBytes+1), nil)
	info := s.putInto(t, store)
	assert.EqualValues(t, 1000, info.BytesAdded)
	again, err := store.Put(t.Context(), s.Manifest, s, &meter{})
	require.NoError(t, err)
	assert.Equal(t, info, again)

	require.NoError(t, os.WriteFile(s.pathOf(0), []byte("the host goes on"), 0o600))
	s.requireIn(t, store)
	_, files, err := store.Open(t.Context(), info)
	require.NoError(t, err)
	path, err := files.Path(t.Context(), snapshot.FileRef{File: 0})
	require.NoError(t, err)
	assert.Empty(t, path, "a log is never shared")
	path, err = files.Path(t.Context(), snapshot.FileRef{File: 1})
	require.NoError(t, err)
	kept, err := os.Stat(path)
	require.NoError(t, err)
	live, err := os.Stat(s.pathOf(1))
	require.NoError(t, err)
	assert.True(t, os.SameFile(kept, live))

	for name, want := range map[string][]snapshot.Entry{"": {{Info: info}}, info.Name: {{Info: info}}, "other": nil} {
		entries, err := store.List(t.Context(), name)
		require.NoError(t, err)
		assert.Equal(t, want, entries)
	}
	require.NoError(t, store.Remove(t.Context(), info))
	require.NoError(t, store.Remove(t.Context(), info))
	assert.Empty(t, filesIn(t, folder))
	assert.Equal(t, fault.NotFound, fault.KindOf(verify(t.Context(), store, info)))
}

func TestLocalNoticesDamageToAnyFile(t *testing.T) {
	folder := t.TempDir()
	store := NewLocal(folder)
	info := newSource(t, "a", noise(1, 1000), noise(2, localBlockBytes+1)).putInto(t, store)
	_, files, err := store.Open(t.Context(), info)
	require.NoError(t, err)
	paths := filesIn(t, folder)
	require.Len(t, paths, 4)
	for _, path := range paths {
		whileDamaged(t, path, func(what string) {
			err := verify(t.Context(), store, info)
			assert.Equal(t, fault.Permanent, fault.KindOf(err), what)
			assert.ErrorContains(t, err, "is damaged", what)
			entries, err := store.List(t.Context(), "")
			require.NoError(t, err, what)
			assert.Len(t, entries, 1, "it can still be found and deleted")
			if filepath.Base(path) == "0-1" {
				_, err := files.Path(t.Context(), snapshot.FileRef{File: 1})
				assert.ErrorContains(t, err, "is damaged", what)
			}
		})
	}
}

func TestLocalLeavesNothingHalfMade(t *testing.T) {
	folder := t.TempDir()
	store, s := NewLocal(folder), newSource(t, "a", noise(1, 1000), noise(2, 1000))
	s.content[0] = s.content[0][:10]
	_, err := store.Put(t.Context(), s.Manifest, s, &meter{})
	require.ErrorContains(t, err, "segment-0.wal")
	assert.Empty(t, filesIn(t, folder))

	for _, left := range []string{"b" + building, "c" + removing} {
		require.NoError(t, os.Mkdir(filepath.Join(folder, left), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(folder, left, entryFile), nil, 0o600))
	}
	entries, err := store.List(t.Context(), "")
	require.NoError(t, err)
	assert.Empty(t, entries)
	require.NoError(t, store.Sweep(t.Context()))
	assert.Empty(t, filesIn(t, folder))
	assert.Equal(t, fault.Invalid, fault.KindOf(store.Remove(t.Context(), snapshot.Info{UID: ".."})))
}
