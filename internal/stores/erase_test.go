package stores

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/droverdb/drover/entities/fault"
)

func TestAnErasureTakesOneIncarnationAndSurvivesEveryFault(t *testing.T) {
	onEachBucket(t, func(t *testing.T, b bucket) {
		ctx, store := t.Context(), newRemote("vault", b, keyring{newKey(t)})
		var others []source
		for _, incarnation := range []string{"first2", "second"} {
			other := newSource(t, incarnation, noise(1, 100))
			other.Info.Incarnation = incarnation
			other.putInto(t, store)
			others = append(others, other)
		}
		before := keysIn(t, b)
		for failAt, reached := int64(1), true; reached; failAt++ {
			ours := newSource(t, "a", noise(1, 100), noise(2, smallBytes+1))
			ours.putInto(t, store)
			require.NoError(t, b.put(ctx, ownerOf(ours.Info).prefix()+"unknown", []byte("x"), replace))
			require.NoError(t, b.put(ctx, damagedPrefix+manifestKey(ours.Info)+"x", nil, replace))
			var calls atomic.Int64
			keyless := newRemote("vault", watched{b, func(string, string) error {
				if calls.Add(1) == failAt {
					return syscall.EIO
				}
				return nil
			}}, nil)
			if reached = keyless.Erase(ctx, "acme", "first") != nil; reached {
				if entries, _ := store.List(ctx, ours.Info.Name); len(entries) > 0 {
					ours.requireIn(t, store)
				}
				require.NoError(t, keyless.Erase(ctx, "acme", "first"))
			} else {
				require.Greater(t, failAt, max(calls.Load(), 5), "a fault went unreported")
			}
			// The marker of a try that could not remove it is empty, and a sweep finds it.
			for _, key := range keysIn(t, b) {
				if strings.HasPrefix(key, workPrefix+string(sweeping)) {
					require.NoError(t, b.remove(ctx, key))
				}
			}
			require.Equal(t, before, keysIn(t, b), "fault %d", failAt)
			notes, err := b.list(ctx, damagedPrefix)
			require.NoError(t, err)
			require.Empty(t, notes)
		}
		for _, other := range others {
			other.requireIn(t, store)
		}
		for incarnation, want := range map[string]bool{"first": false, "second": true} {
			holds, err := store.Holds(ctx, "acme", incarnation)
			require.NoError(t, err)
			assert.Equal(t, want, holds, incarnation)
		}
	})
}

func TestAnErasureWaitsForWhatAnUploadHasLeft(t *testing.T) {
	for name, key := range map[string]string{
		"its marker":          marker{kind: putting, owner: owner{"acme", "first"}, id: "a"}.key(),
		"a half-written file": temporaryPrefix + "X",
	} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			store := newRemote("vault", newFolder(folder), nil)
			newSource(t, "a", noise(1, 100)).putInto(t, store)
			require.NoError(t, os.WriteFile(filepath.Join(folder, key), []byte("text"), 0o600))
			assert.Equal(t, fault.Unavailable, fault.KindOf(store.Erase(t.Context(), "acme", "first")))
			ageMarkers(t, folder)
			require.NoError(t, store.Erase(t.Context(), "acme", "first"))
			assert.Empty(t, keysIn(t, store.bucket))
		})
	}
}

func TestAnErasureNeedsBothNames(t *testing.T) {
	store := newRemote("vault", newFolder(t.TempDir()), nil)
	newSource(t, "a", noise(1, 100)).putInto(t, store)
	before := keysIn(t, store.bucket)
	for _, names := range [][2]string{{"acme", ""}, {"", "first"}, {"acme", ".."}} {
		assert.Equal(t, fault.Invalid, fault.KindOf(store.Erase(t.Context(), names[0], names[1])), names)
	}
	assert.True(t, slices.Equal(before, keysIn(t, store.bucket)))
}
