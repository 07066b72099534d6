package stores

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/droverdb/drover/entities/fault"
	"github.com/droverdb/drover/internal/snapshot"
)

func newKey(t testing.TB) key {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	k, ok := parseKey(identity.String())
	require.True(t, ok)
	return k
}

// onEachBucket runs a test on a folder and on S3.
func onEachBucket(t *testing.T, test func(*testing.T, bucket)) {
	t.Run("folder", func(t *testing.T) { test(t, newFolder(t.TempDir())) })
	t.Run("s3", func(t *testing.T) { test(t, serveS3(t, nil)) })
}

// keysIn returns the keys of everything but the store's identity.
func keysIn(t *testing.T, b bucket) (keys []string) {
	t.Helper()
	for _, prefix := range []string{entriesPrefix, ownersPrefix, workPrefix, damagedPrefix} {
		objects, err := b.list(t.Context(), prefix)
		require.NoError(t, err)
		for _, o := range objects {
			keys = append(keys, o.key)
		}
	}
	return keys
}

// watched calls before ahead of each put and removal, and fails it with that error.
type watched struct {
	bucket
	before func(call, key string) error
}

func (w watched) put(ctx context.Context, key string, content []byte, existing onExisting) error {
	if err := w.before("put", key); err != nil {
		return err
	}
	return w.bucket.put(ctx, key, content, existing)
}

func (w watched) remove(ctx context.Context, key string) error {
	if err := w.before("remove", key); err != nil {
		return err
	}
	return w.bucket.remove(ctx, key)
}

// ageMarkers makes it look as if everybody had left their markers more than a lease ago.
func ageMarkers(t *testing.T, folder string) {
	for _, path := range filesIn(t, filepath.Join(folder, workPrefix)) {
		require.NoError(t, os.Chtimes(path, time.Time{}, time.Now().Add(-2*leaseTime)))
	}
}

func TestLaterSnapshotsAddWhatChangedAndRemovalFreesTheRest(t *testing.T) {
	onEachBucket(t, func(t *testing.T, b bucket) {
		ctx, k := t.Context(), newKey(t)
		store, elsewhere := newRemote("vault", b, keyring{k}), newRemote("renamed", b, keyring{newKey(t), k})
		log, segment, padding := noise(1, chunkBytes+smallBytes), noise(2, 100_000), make([]byte, 2*chunkBytes)
		first := newSource(t, "a", log[:chunkBytes+1], segment, padding, noise(3, 10), noise(4, smallBytes), nil)
		same := newSource(t, "b", first.content...)
		grown := newSource(t, "c", log, segment, padding, noise(3, 10), noise(4, smallBytes))

		info := first.putInto(t, store)
		assert.True(t, info.Encrypted)
		assert.InDelta(t, chunkBytes+100_000+smallBytes, info.BytesAdded, 8<<10, "padding takes no room")
		assert.Len(t, keysIn(t, b), 2+5, "small files share a chunk, and so do equal parts")
		again, err := store.Put(ctx, first.Manifest, first, &meter{})
		require.NoError(t, err)
		assert.Equal(t, info, again)
		assert.Less(t, same.putInto(t, store).BytesAdded, int64(4<<10))
		assert.InDelta(t, smallBytes, grown.putInto(t, store).BytesAdded, 4<<10)

		entries, err := elsewhere.List(ctx, info.Name)
		require.NoError(t, err)
		info.Store = "renamed"
		assert.Equal(t, []snapshot.Entry{{Info: info}}, entries)
		sources := []source{first, same, grown}
		for i, s := range sources {
			entries, err := elsewhere.List(ctx, "")
			require.NoError(t, err)
			assert.Len(t, entries, len(sources)-i)
			s.requireIn(t, elsewhere)
			require.NoError(t, store.Remove(ctx, s.Info))
			require.NoError(t, elsewhere.Sweep(ctx))
			assert.Equal(t, fault.NotFound, fault.KindOf(verify(ctx, store, s.Info)))
			if s.Info.UID == "b" {
				assert.Len(t, keysIn(t, b), 2+5, "the log's old end has gone")
			}
		}
		assert.Empty(t, keysIn(t, b))
	})
}

func TestAStoreKeepsItsFirstIdentity(t *testing.T) {
	onEachBucket(t, func(t *testing.T, b bucket) {
		other := newRemote("vault", b, nil)
		id, err := other.Identify(t.Context(), false)
		require.NoError(t, err)
		require.Empty(t, id)
		late, err := newRemote("vault", watched{b, func(string, string) (err error) {
			id, err = other.Identify(t.Context(), true)
			return err
		}}, nil).Identify(t.Context(), true)
		require.NoError(t, err)
		assert.NotEmpty(t, id)
		assert.Equal(t, id, late)

		s := newSource(t, "a", noise(1, 10))
		for content, want := range map[string]string{`{"format":2,"id":7}`: "newer Drover", `hello`: "is damaged"} {
			require.NoError(t, b.put(t.Context(), identityKey, []byte(content), replace))
			_, err = other.Put(t.Context(), s.Manifest, s, &meter{})
			assert.ErrorContains(t, err, want)
			assert.Empty(t, keysIn(t, b))
		}
	})
}

func TestDamageToAnyObjectIsNamed(t *testing.T) {
	for _, keys := range []keyring{nil, {newKey(t)}} {
		folder := t.TempDir()
		store := newRemote("vault", newFolder(folder), keys)
		info := newSource(t, "a", noise(1, 1000), noise(2, 100_000)).putInto(t, store)
		paths := filesIn(t, filepath.Join(folder, "namespaces"))
		require.Len(t, paths, 3)
		for _, path := range paths {
			whileDamaged(t, path, func(what string) {
				err := verify(t.Context(), store, info)
				assert.Equal(t, fault.Permanent, fault.KindOf(err), what)
				assert.ErrorContains(t, err, "store vault: snapshot name-a is damaged", what)
			})
		}

		listing := filepath.Join(folder, entryKey(info))
		whole, err := os.ReadFile(listing)
		require.NoError(t, err)
		for want, content := range map[string][]byte{
			"entry is damaged":     whole[:len(whole)/2],
			"needs a newer Drover": []byte(`{"info":{"format":2,"uid":7}}`),
			"of namespace other":   bytes.Replace(whole, []byte(`"acme"`), []byte(`"other"`), 1),
			"manifest is missing":  whole,
		} {
			require.NoError(t, os.WriteFile(listing, content, 0o600))
			require.NoError(t, os.RemoveAll(filepath.Join(folder, manifestKey(info))))
			entries, err := store.List(t.Context(), info.Name)
			require.NoError(t, err)
			require.Len(t, entries, 1)
			assert.Contains(t, entries[0].Unusable, want)
			assert.ErrorContains(t, verify(t.Context(), store, entries[0].Info), want)
		}
		require.NoError(t, store.Remove(t.Context(), info))
		require.NoError(t, store.Sweep(t.Context()))
		assert.Equal(t, []string{filepath.Join(folder, identityKey)}, filesIn(t, folder))
	}
}

func TestALaterSnapshotMendsAChunkThatIsKnownToBeDamaged(t *testing.T) {
	for name, damage := range damages {
		folder := t.TempDir()
		store, first := newRemote("vault", newFolder(folder), keyring{newKey(t)}), newSource(t, "a", noise(1, 1000))
		first.putInto(t, store)
		path := filesIn(t, filepath.Join(folder, ownerOf(first.Info).chunks()))[0]
		content, err := os.ReadFile(path)
		require.NoError(t, errors.Join(err, os.Remove(path)))
		if content = damage(content); content != nil {
			require.NoError(t, os.WriteFile(path, content, 0o600))
		}
		if name == "changed" { // No listing shows this.
			require.Error(t, verify(t.Context(), store, first.Info))
		}
		second := newSource(t, "b", first.content...)
		second.putInto(t, store)
		second.requireIn(t, store)
		first.requireIn(t, store)
	}
}

func TestOnlyItsKeyOpensASnapshot(t *testing.T) {
	folder, ctx := t.TempDir(), t.Context()
	b, secret := newFolder(folder), noise(1, 1000)
	store, s := newRemote("vault", b, keyring{newKey(t)}), newSource(t, "a", secret)
	s.putInto(t, store)
	for _, path := range filesIn(t, folder) {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.False(t, bytes.Contains(content, []byte(keyHash)) || bytes.Contains(content, secret[:20]), path)
		assert.NotContains(t, path, plainDigest(secret))
	}
	for want, keys := range map[string]keyring{"has no key": nil, "does not have": {newKey(t)}} {
		stranger := newRemote("vault", b, keys)
		entries, err := stranger.List(ctx, "")
		require.NoError(t, err)
		require.Len(t, entries, 1)
		assert.Contains(t, entries[0].Unusable, want)
		assert.Equal(t, fault.Permanent, fault.KindOf(verify(ctx, stranger, s.Info)))

		own := newSource(t, "b", noise(2, 1000))
		own.putInto(t, stranger)
		if keys == nil {
			own.requireIn(t, store)
		}
		require.NoError(t, stranger.Remove(ctx, own.Info))
		require.ErrorContains(t, stranger.Sweep(ctx), want, "it cannot tell which chunks the other snapshot needs")
		require.NoError(t, store.Sweep(ctx))
		assert.Len(t, keysIn(t, b), 3)
		s.requireIn(t, store)
	}
}

func TestTheKeyFile(t *testing.T) {
	classic, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	hybrid, err := age.GenerateHybridIdentity()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "keys")
	read := func(content string) (keyring, error) {
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return readKeys(path)
	}
	keys, err := read("# created: today\r\n" + hybrid.String() + "\r\n\n" + classic.String())
	require.NoError(t, err)
	require.Len(t, keys, 2)
	store, s := newRemote("vault", newFolder(t.TempDir()), keys), newSource(t, "a", noise(1, chunkBytes))
	s.putInto(t, store)
	s.requireIn(t, store)

	lines := []string{"# created: today", hybrid.String(), classic.String(), ""}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Join(lines, "\r\n"))
	require.NoError(t, err)
	for name, content := range map[string]string{
		"a byte-order mark": "\uFEFF" + strings.Join(lines, "\n"), "UTF-16": utf16, "carriage returns": strings.Join(lines, "\r"),
		"two files joined": "\uFEFF" + lines[1] + "\n\uFEFF" + lines[2], "indented": strings.Join(lines, " \n\t"),
	} {
		same, err := read(content)
		require.NoError(t, err, name)
		require.Len(t, same, 2, name)
		assert.Equal(t, []string{keys[0].id, keys[1].id}, []string{same[0].id, same[1].id}, name)
	}

	_, err = read("# nothing\n")
	require.ErrorContains(t, err, "has no age identity")
	_, err = read("\n" + classic.String() + "X")
	require.ErrorContains(t, err, "line 2")
	assert.NotContains(t, err.Error(), classic.String()[16:])
	_, err = readKeys(classic.String())
	require.ErrorIs(t, err, os.ErrNotExist)
	assert.NotContains(t, err.Error(), classic.String()[16:])
}

// Each write fails in turn, as on a disk that fills up.
func TestAFailedPutIsNotListedAndResumesOrIsSweptAway(t *testing.T) {
	s := newSource(t, "a", noise(1, 40_000), noise(2, 40_000), noise(3, 40_000))
	const writes = 7 // The identity, the marker, three chunks, the manifest and the entry.
	for room := range int64(writes) {
		for _, ending := range []string{"resumed", "removed", "abandoned"} {
			folder, ctx := t.TempDir(), t.Context()
			b := newFolder(folder)
			var written atomic.Int64
			_, err := newRemote("vault", watched{b, func(string, string) error {
				if written.Add(1) > room {
					return syscall.ENOSPC
				}
				return nil
			}}, nil).Put(ctx, s.Manifest, s, &meter{})
			require.ErrorContains(t, err, "store vault is full")
			require.Equal(t, fault.Permanent, fault.KindOf(err))
			// A call that was given up may still be at work.
			require.Eventually(t, func() bool { return len(b.calls) == 0 }, time.Minute, time.Millisecond)
			store := newRemote("vault", b, nil)
			entries, err := store.List(ctx, "")
			require.NoError(t, err)
			require.Empty(t, entries)
			chunks := len(slices.DeleteFunc(keysIn(t, b), func(key string) bool { return !strings.Contains(key, "/chunks/") }))

			switch ending {
			case "resumed":
				require.NoError(t, store.Sweep(ctx))
				var counted meter
				info, err := store.Put(ctx, s.Manifest, s, &counted)
				require.NoError(t, err)
				assert.InDelta(t, (3-chunks)*40_000, counted.sent.Load(), 4<<10)
				assert.InDelta(t, 3*40_000, info.BytesAdded, 4<<10)
				s.requireIn(t, store)
				continue
			case "removed":
				require.NoError(t, store.Remove(ctx, s.Info))
			case "abandoned":
				require.NoError(t, b.put(ctx, temporaryPrefix+"left", nil, replace))
				ageMarkers(t, folder)
			}
			require.NoError(t, store.Sweep(ctx))
			assert.Empty(t, keysIn(t, b), "%s after %d writes", ending, room)
			assert.NoDirExists(t, filepath.Join(folder, "namespaces", "acme"))
		}
	}
}

func TestASweepGivesWayToAPutWhateverItsOwnClockSays(t *testing.T) {
	onEachBucket(t, func(t *testing.T, b bucket) {
		sweeper, old := newRemote("vault", b, nil), newSource(t, "a", noise(1, 1000))
		sweeper.now = func() time.Time { return time.Now().Add(time.Hour) }
		old.putInto(t, sweeper)
		s := newSource(t, "b", old.content[0], noise(2, 40_000))
		s.putInto(t, newRemote("vault", watched{b, func(_, key string) error {
			if !strings.Contains(key, "/manifests/") {
				return nil
			}
			// No entry names any chunk now, and the Put counts on two.
			return errors.Join(sweeper.Remove(t.Context(), old.Info), sweeper.Sweep(t.Context()))
		}}, nil))
		require.NoError(t, b.put(t.Context(), temporaryPrefix+"in-use", nil, replace))
		require.NoError(t, sweeper.Sweep(t.Context()))
		s.requireIn(t, sweeper)
		assert.Contains(t, keysIn(t, b), temporaryPrefix+"in-use")
	})
}

func TestAPutWaitsForASweep(t *testing.T) {
	folder := t.TempDir()
	b := newFolder(folder)
	store, old := newRemote("vault", b, nil), newSource(t, "a", noise(1, 1000))
	old.putInto(t, store)
	require.NoError(t, store.Remove(t.Context(), old.Info))
	s := newSource(t, "b", old.content...)
	var tried error
	require.NoError(t, newRemote("vault", watched{b, func(call, key string) error {
		if call == "remove" && strings.Contains(key, "/chunks/") {
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			_, tried = store.Put(ctx, s.Manifest, s, &meter{})
		}
		return nil
	}}, nil).Sweep(t.Context()))
	require.ErrorIs(t, tried, context.DeadlineExceeded, "it would have counted on a chunk that was about to go")

	require.NoError(t, b.put(t.Context(), marker{sweeping, ownerOf(s.Info), "crashed"}.key(), nil, replace))
	ageMarkers(t, folder)
	s.putInto(t, store)
	s.requireIn(t, store)
}

func TestWhoeverLosesALeaseStops(t *testing.T) {
	b, s := newFolder(t.TempDir()), newSource(t, "a", noise(1, 1000))
	// The clock jumps at a write, as for a process that is stopped there.
	stoppedAt := func(part string) *remote {
		var lost atomic.Int64
		store := newRemote("vault", watched{b, func(_, key string) error {
			if strings.Contains(key, part) {
				lost.Store(int64(leaseTime))
			}
			return nil
		}}, nil)
		store.now = func() time.Time { return time.Now().Add(time.Duration(lost.Load())) }
		return store
	}
	_, err := stoppedAt("/manifests/").Put(t.Context(), s.Manifest, s, &meter{})
	require.ErrorContains(t, err, "could not be renewed")
	require.NoError(t, newRemote("vault", b, nil).Remove(t.Context(), s.Info))
	before := keysIn(t, b)
	require.ErrorContains(t, stoppedAt("sweep=").Sweep(t.Context()), "could not be renewed")
	assert.Equal(t, before, keysIn(t, b))
}

func TestAFolderIsNeitherMadeNorLeft(t *testing.T) {
	folder, outside, s := filepath.Join(t.TempDir(), "unmounted"), t.TempDir(), newSource(t, "a", noise(1, 1000))
	store := newRemote("vault", newFolder(folder), nil)
	_, err := store.Put(t.Context(), s.Manifest, s, &meter{})
	require.ErrorContains(t, err, "does not exist")
	_, err = store.List(t.Context(), "")
	require.ErrorContains(t, err, "does not exist")

	require.NoError(t, errors.Join(os.Mkdir(folder, 0o700), os.Symlink(outside, filepath.Join(folder, "namespaces"))))
	_, err = store.Put(t.Context(), s.Manifest, s, &meter{})
	require.Error(t, err)
	assert.Empty(t, filesIn(t, outside))
	s.Info.Name = "../x"
	assert.Equal(t, fault.Invalid, fault.KindOf(store.Remove(t.Context(), s.Info)))
}

func TestAHungFolderIsGivenUp(t *testing.T) {
	f, release := newFolder(t.TempDir()), make(chan struct{})
	defer close(release)
	ctx, cancel := patience(50*time.Millisecond).limit(t.Context(), 0)
	defer cancel()
	err := f.call(ctx, func(*os.Root) error {
		<-release
		return nil
	})
	assert.Equal(t, fault.Unavailable, fault.KindOf(err))
}
