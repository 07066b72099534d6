package stores

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/internal/snapshot"
)

// damagedIn returns the UIDs that a store lists as damaged.
func damagedIn(t *testing.T, store snapshot.Store) (uids []string) {
	t.Helper()
	entries, err := store.List(t.Context(), "")
	require.NoError(t, err)
	for _, e := range entries {
		require.Equal(t, e.Damaged, e.Unusable != "")
		if e.Damaged {
			uids = append(uids, e.Info.UID)
		}
	}
	return uids
}

func TestFoundDamageIsListedOnEveryNodeUntilItIsRepaired(t *testing.T) {
	folder, keys := t.TempDir(), keyring{newKey(t)}
	store, elsewhere := newRemote("vault", newFolder(folder), keys), newRemote("vault", newFolder(folder), keys)
	first := newSource(t, "a", noise(1, 1000))
	first.putInto(t, store)
	chunk := filesIn(t, filepath.Join(folder, ownerOf(first.Info).chunks()))[0]
	newSource(t, "b", first.content...).putInto(t, store)
	newSource(t, "c", noise(2, 1000)).putInto(t, store)

	for path, want := range map[string][]string{chunk: {"a", "b"}, filepath.Join(folder, manifestKey(first.Info)): {"a"}} {
		require.Empty(t, damagedIn(t, elsewhere))
		whileDamaged(t, path, func(what string) {
			require.ErrorContains(t, verify(t.Context(), store, first.Info), "is damaged", what)
			assert.Equal(t, want, damagedIn(t, elsewhere), what)
			_, _, err := elsewhere.Open(t.Context(), first.Info)
			assert.ErrorContains(t, err, "is damaged", what)
		})
		first.requireIn(t, store)
		assert.Empty(t, damagedIn(t, elsewhere))
		assert.Empty(t, filesIn(t, filepath.Join(folder, damagedPrefix)))
	}
}

// flipAll changes a byte of every chunk, which no listing shows.
func flipAll(t *testing.T, b bucket, o owner) {
	objects, err := b.list(t.Context(), o.chunks())
	require.NoError(t, err)
	for _, found := range objects {
		var content bytes.Buffer
		require.NoError(t, b.get(t.Context(), found.key, found.size, &content))
		require.NoError(t, b.put(t.Context(), found.key, damages["changed"](content.Bytes()), replace))
	}
}

func TestAfterDamageASnapshotUsesNoEarlierChunk(t *testing.T) {
	onEachBucket(t, func(t *testing.T, b bucket) {
		store, first := newRemote("vault", b, nil), newSource(t, "a", noise(1, 40_000), noise(2, 40_000), noise(3, 40_000))
		first.putInto(t, store)
		flipAll(t, b, ownerOf(first.Info))
		require.Error(t, verify(t.Context(), store, first.Info), "it stops at the first")
		second := newSource(t, "b", first.content...)
		second.putInto(t, store)
		assert.Empty(t, damagedIn(t, store))
		second.requireIn(t, store)
		first.requireIn(t, store)
		assert.Less(t, newSource(t, "c", first.content...).putInto(t, store).BytesAdded, int64(4<<10))
	})
}

func TestDamageThatNoLaterSnapshotMendsCostsOneUploadAndGoesWithItsSnapshot(t *testing.T) {
	folder, ctx := t.TempDir(), t.Context()
	b := newFolder(folder)
	store, first := newRemote("vault", b, nil), newSource(t, "a", noise(1, 40_000), noise(2, 40_000))
	first.putInto(t, store)
	flipAll(t, b, ownerOf(first.Info))
	require.Error(t, verify(ctx, store, first.Info))
	for age, prefix := range []string{damagedPrefix, ownersPrefix} {
		for _, path := range filesIn(t, filepath.Join(folder, prefix)) {
			require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-time.Duration(age+1)*time.Minute)))
		}
	}
	second, third := newSource(t, "b", nil, first.content[1]), newSource(t, "c", nil, first.content[1])
	assert.Greater(t, second.putInto(t, store).BytesAdded, int64(40_000))
	assert.Less(t, third.putInto(t, store).BytesAdded, int64(4<<10))
	third.requireIn(t, store)
	assert.Equal(t, []string{"a"}, damagedIn(t, store))
	for _, s := range []source{first, second, third} {
		require.NoError(t, store.Remove(ctx, s.Info))
	}
	require.NoError(t, store.Sweep(ctx))
	assert.Empty(t, keysIn(t, b))
}

func TestASnapshotThatIsRemovedUnderAReaderLeavesNoNote(t *testing.T) {
	b, ctx := newFolder(t.TempDir()), t.Context()
	store, s := newRemote("vault", b, nil), newSource(t, "a", noise(1, 1000))
	s.putInto(t, store)
	m, files, err := store.Open(ctx, s.Info)
	require.NoError(t, err)
	require.NoError(t, store.Remove(ctx, s.Info))
	require.NoError(t, store.Sweep(ctx))
	_, err = snapshot.Verify(ctx, m, files, 0, time.Hour)
	require.ErrorContains(t, err, "has been removed")
	assert.Empty(t, keysIn(t, b))
}

func TestAReaderThatMayNotWriteSaysThatListsDoNotShowTheDamage(t *testing.T) {
	b, s := newFolder(t.TempDir()), newSource(t, "a", noise(1, 1000))
	s.putInto(t, newRemote("vault", b, nil))
	flipAll(t, b, ownerOf(s.Info))
	err := verify(t.Context(), newRemote("vault", watched{b, func(string, string) error { return syscall.EROFS }}, nil), s.Info)
	assert.ErrorContains(t, err, "is damaged")
	assert.ErrorContains(t, err, "lists will not show this")
}

func TestFoundLocalDamageIsListedUntilItIsRepaired(t *testing.T) {
	folder := t.TempDir()
	s := newSource(t, "a", noise(1, 1000), noise(2, localBlockBytes+1))
	s.putInto(t, NewLocal(folder))
	for _, path := range filesIn(t, folder) {
		if strings.HasSuffix(path, entryFile) {
			continue
		}
		whileDamaged(t, path, func(what string) {
			require.ErrorContains(t, verify(t.Context(), NewLocal(folder), s.Info), "is damaged", what)
			assert.Equal(t, []string{"a"}, damagedIn(t, NewLocal(folder)), what)
		})
		s.requireIn(t, NewLocal(folder))
		assert.Empty(t, damagedIn(t, NewLocal(folder)), path)
	}
}
